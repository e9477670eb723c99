from denizen.core.abilities.files import folders, skill_folders


def test_skills_in_sub_folders_are_found_once(tmp_path):
    for place in ("tea", "office/pdf", "office/deep/er/sheets", ".git/hidden"):
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "SKILL.md").write_text("---\ndescription: Use it.\n---\nSteps.")
    (tmp_path / "office/loop").symlink_to(tmp_path)
    problems = []
    found = skill_folders.find(tmp_path, problems.append)
    assert [skill.name for skill in found] == ["sheets", "pdf", "tea"] and problems == []


def test_files_that_are_not_documents_are_named_as_left_out(tmp_path):
    for name in ("guide.md", "prices.json", "tool.py"):
        (tmp_path / name).write_text("text")
    problems = []
    assert list(folders.documents(tmp_path, (), problems.append)) == ["guide.md"]
    assert "left out prices.json, tool.py" in problems[0]
