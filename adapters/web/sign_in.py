"""The two pages that a browser may see before it is signed in."""

import base64
import hashlib

from starlette.responses import HTMLResponse

_STYLE = (
    ":root{color-scheme:light dark;font:16px/1.5 system-ui,sans-serif}"
    "body{max-width:30rem;margin:15vh auto;padding:0 1rem}"
    "input,button{font:inherit;padding:.3rem .6rem}"
)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
}
_FORM = """<h1>Sign in to Denizen</h1>{problem}
<p>Open the link that <code>denizen run</code> printed when it started, or paste its token here.
The token is <code>web.token</code> in <code>denizen.yaml</code>, or else it is in the file
<code>web-token</code> in the data folder.</p>
<form action="/"><label>Token <input name="token" type="password" required autofocus></label>
<button>Sign in</button></form>"""


def form(*, wrong_token: bool = False) -> HTMLResponse:
    """Return the page that says how to sign in."""
    problem = '<p role="alert"><strong>That is not the token.</strong></p>' * wrong_token
    return _page("", _FORM.format(problem=problem), 401)


def onward() -> HTMLResponse:
    """Return a page that opens the console.

    A browser withholds a strict cookie after a link on another site, even through a redirect.
    It sends the cookie once a page of ours asks.
    """
    refresh = '<meta http-equiv="refresh" content="0; url=/">'
    return _page(refresh, '<a href="/">Open the console</a>', 200)


def _page(head: str, body: str, status: int) -> HTMLResponse:
    html = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Denizen</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{head}<style>{_STYLE}</style>{body}</html>"
    )
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return HTMLResponse(html, status, _HEADERS | challenge)
