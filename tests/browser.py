"""Opens every page of a rendered book in headless Chromium, and lists what a reader would trip over."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest

INSPECT = """async () => {
    await window.MathJax?.startup?.promise;
    const article = document.querySelector("article.bd-article");
    const prose = article.cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, mjx-container, dt.sig").forEach(node => node.remove());
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    return {
        prose: prose.textContent,
        text: article.innerText,
        banner: document.querySelector(".bd-header-announcement")?.innerText ?? "",
        links: all("a[href]").map(link => link.href),
        ids: all("[id]").map(node => node.id),
        faults: [
            ...all("img").filter(image => !image.naturalWidth).map(image => `broken image ${image.src}`),
            ...all("img", article).filter(image => /^$|[.]png$/.test(image.alt)).map(() => "no alt text"),
            ...all("[data-mjx-error], mjx-container [fill=red]").map(() => "bad equation"),
            ...all(".math").filter(math => !math.querySelector("svg")).map(() => "equation not drawn"),
            ...all(".problematic, .system-message, .traceback").map(node => `error ${node.textContent}`),
            ...(document.documentElement.scrollWidth > innerWidth + 1 ? ["wider than a phone"] : []),
        ],
    };
}"""
IN_PROSE = {
    "raw TeX": r"\\[a-zA-Z]{2,}|\\[(\[]|\$[^$\s]*[_^][^$\s]*\$",
    "unresolved number": r"\b(nan|inf|NaN)\b|<NA>|np\.(float|int)\d+|\{[\w.\[\]']+:[^}\s]*[fd%]\}",
    "unresolved markup": r"\{(cite|glue|eval|ref)[:\w]*\}|\]\([\w./-]+\)|\*\*\w",
}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def read_site(html):
    """What each page shows at a phone's width, with its faults. No request leaves the machine."""
    pages, events = {}, []

    def refuse(route):
        events.append(f"outside request {route.request.url}")
        route.abort()

    with chromium() as browser:
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        tab.route(re.compile("^(?!file:|data:|blob:)"), refuse)
        tab.on("requestfailed", lambda request: events.append(f"failed request {request.url}"))
        tab.on("pageerror", lambda error: events.append(f"script error {error}"))
        for path in sorted(html.glob("book/**/*.html")):
            tab.goto(path.as_uri(), timeout=120_000)
            page = pages[path] = tab.evaluate(INSPECT)
            page["faults"] += events
            events.clear()
            for fault, pattern in IN_PROSE.items():
                if fault == "unresolved number" and path.parent.name == "manual":
                    continue  # it computes nothing, and may speak of NaN samples
                page["faults"] += [f"{fault} {match[0]}" for match in re.finditer(pattern, page["prose"])]
    for page in pages.values():
        for link in map(urlsplit, set(page["links"])):
            target = Path(url2pathname(link.path))
            lost = link.fragment and target in pages and unquote(link.fragment) not in pages[target]["ids"]
            if link.scheme == "file" and (lost or not target.exists()):
                page["faults"].append(f"broken link {link.geturl()}")
    return {path.relative_to(html / "book").with_suffix("").as_posix(): page for path, page in pages.items()}


def faults(pages):
    return {name: sorted(set(page["faults"])) for name, page in pages.items() if page["faults"]}
