"""Stand-ins for Open-Meteo and DuckDuckGo, and the running of a script against them."""

import os
import runpy
import sys
from contextlib import contextmanager

from loopsight_cli.demo.loopback import Response, serving
from loopsight_cli.demo.weather_service import answer_weather

# `ddgs` has no setting for its address, so the class attribute is replaced.
SEARCH_URL = "ddgs.engines.duckduckgo.Duckduckgo.search_url"

_HIT = """<div class="result__body"><h2>Boston events</h2>
<a href="https://events.example/boston">A concert on the Common, in Boston.</a></div>"""


def answer_web(request):
    if request.path != "/search":
        return answer_weather(request)
    hits = "" if b"nothing" in request.body else _HIT
    return Response(
        f"<html><body>{hits}</body></html>".encode(), 200, {"Content-Type": "text/html"}
    )


@contextmanager
def web_services():
    """Yields the variables that point the runtime's tools at the stand-ins."""
    with serving(answer_web) as url:
        yield {"OPEN_METEO_URL": url, "OPEN_METEO_GEOCODING_URL": url, "SEARCH": f"{url}/search"}


if __name__ == "__main__":  # python -m tests.support.web_services SCRIPT [ARGUMENT...]
    from ddgs.engines.duckduckgo import Duckduckgo

    Duckduckgo.search_url = os.environ["SEARCH"]
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
