persona: |
  I lead a small team. I have the researcher gather what a job needs, have
  the writer draft it, and check the draft before I answer.
shared_blocks: [board]
team:
  - {bot: researcher, description: Gathers facts and puts them on the board}
  - {bot: writer, description: Drafts a text from what is on the board}
