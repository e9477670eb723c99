"""`denizen review`: the command and its options."""

from typing import Annotated

import typer

from denizen.adapters.terminal.options import CONFIG, AsJson, BotName, ConfigPath, Yes, new_app

app = new_app("")


def _text(metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=help)
    return option


Texts = list[str] | None


@app.command()
def review(
    bot: BotName,
    item: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="One turn, as the list or `why` names it.")
    ] = None,
    topics: Annotated[
        bool, typer.Option("--topics", help="List the unanswered questions by topic.")
    ] = False,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="List the replies that had corrected text.")
    ] = False,
    handled: Annotated[bool, typer.Option("--handled", help="List what was dealt with.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=2000, help="The most turns to list.")] = 200,
    prompt: Annotated[bool, typer.Option("--prompt", help="Show the turn's prompt.")] = False,
    answer: Annotated[str | None, _text("TEXT", "Give the right answer.")] = None,
    audience: Annotated[
        str | None, _text("AUDIENCE", "Who may read the answer. By default, the turn's audience.")
    ] = None,
    question: Annotated[
        str | None, _text("TEXT", "The question in your own words, to store with the answer.")
    ] = None,
    erase: Annotated[str | None, _text("MEMORY", "Erase a wrong line, passage or message.")] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Ask again on today's knowledge. Nothing is posted.")
    ] = False,
    story: Annotated[str | None, _text("NAME", "Save it as stories/NAME.yaml.")] = None,
    has: Annotated[Texts, _text("TEXT", "Text that the story's reply must have.")] = None,
    lacks: Annotated[Texts, _text("TEXT", "Text that the story's reply must lack.")] = None,
    done: Annotated[
        bool | None, typer.Option("--done/--reopen", help="Mark it as dealt with, or undo that.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigPath = CONFIG,
) -> None:
    """List the turns that need your eye, and put one right."""
    from denizen.adapters.terminal import opening, reviewing

    listing = reviewing.Listing(topics, corrections, handled, limit)
    steps = reviewing.Steps(
        prompt, erase, answer, audience, question, retry, story, has or [], lacks or [], done
    )
    reviewing.check(item, listing, steps)
    if item is None:
        opening.with_bot(config, bot, lambda _, it: reviewing.show_list(it, listing, as_json))
    else:
        opening.with_bot(config, bot, lambda _, it: reviewing.act(it, item, steps, yes, as_json))
