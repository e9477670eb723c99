import pytest

from denizen.core.abilities.files import folders, skill_folders


def test_skills_in_sub_folders_are_found_once(tmp_path):
    for place in ("tea", "office/pdf", "office/deep/er/sheets", ".git/hidden"):
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "SKILL.md").write_text("---\ndescription: Use it.\n---\nSteps.")
    (tmp_path / "office/loop").symlink_to(tmp_path)
    problems = []
    found = skill_folders.find(tmp_path, problems.append)
    assert [skill.name for skill in found] == ["sheets", "pdf", "tea"] and problems == []


def test_files_that_are_not_read_are_named_as_left_out(tmp_path):
    names = "guide.md prices.json tool.py logo.png client_secret.json api-keys.md ~$open.docx"
    for name in names.split():
        (tmp_path / name).write_text("text")
    problems = []
    found = folders.readable(tmp_path, (), problems.append, tmp_path.parent)
    assert list(found) == ["api-keys.md", "guide.md", "prices.json", "tool.py"]
    assert "left out client_secret.json;" in problems[0] and "left out logo.png;" in problems[1]


def test_settings_and_code_are_not_read_from_the_folder_of_the_config(tmp_path):
    for name in ("guide.md", "denizen.yaml", "tool.py"):
        (tmp_path / name).write_text("text")
    problems = []
    assert list(folders.readable(tmp_path, (), problems.append, tmp_path)) == ["guide.md"]
    assert "left out denizen.yaml, tool.py" in problems[0]


@pytest.mark.parametrize(
    ("base", "name", "link"),
    [
        (
            "https://a.test/docs",
            "faq/Café (1).md",
            "https://a.test/docs/faq/Caf%C3%A9%20%281%29.md",
        ),
        ("https://a.test/{slug}/", "faq/v1.2.md", "https://a.test/faq/v1.2/"),
        ("https://a.test/{slug}.html", "faq/refunds.rst", "https://a.test/faq/refunds.html"),
        ("https://a.test/{slug}.html", "faq/index.md", "https://a.test/faq/"),
        ("https://a.test/{slug}/", "README.md", "https://a.test/"),
        ("https://a.test/{slug}/", "manual.pdf", "https://a.test/manual.pdf"),
    ],
)
def test_a_file_has_an_address_under_its_folders_base(base, name, link):
    assert folders.link_to(base, name) == link
