"""`audit -o html` in a real Chromium, from files, with the network off."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.audited import (
    EVERYWHERE,
    EXAMPLE,
    daemon_set,
    files,
    large_cluster,
    node,
    policy,
)
from tests.support.command_line import daemonguard
from webhook.report.groups import MOST_GROUPS

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
MARKUP = '</script><img src=x onerror="document.title=1">{{7*7}}&amp;\N{SNOWMAN}'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens an audit. Any request but for the page itself, and any complaint, fails the test."""
    file, requests, complaints, pages = tmp_path / "audit.html", [], [], []

    def opened(options=EXAMPLE, width=1280, **settings):
        file.write_bytes(daemonguard("audit", *options, "-o", "html").stdout_bytes)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **settings)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(file.as_uri())
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert (set(requests), complaints) == ({file.as_uri()}, [])


def rows(page):
    return page.locator("tbody th a:visible")


def columns(page):
    return page.locator(".group:visible b")


def cell(page, name, state):
    return page.locator("tbody tr", has_text=name).locator(f".{state}").first


def style(locator, name, part=None):
    script = "(element, [name, part]) => getComputedStyle(element, part)[name]"
    return locator.evaluate(script, [name, part])


def test_it_opens_on_the_worst_gap(show):
    panel = show().locator("#panel")
    for text in ("monitoring/node-exporter", "2 nodes missed", "rule exporter-everywhere"):
        expect(panel).to_contain_text(text)


def test_a_click_gives_the_causes_the_nodes_and_the_fix(show):
    page = show()
    cell(page, "log-collector", "missed").click()
    panel = page.locator("#panel")
    expect(panel.locator(".reason p")).to_have_text(
        "untolerated taint nvidia.com/gpu=present:NoSchedule"
    )
    expect(panel.locator(".names code")).to_have_text(["gpu-1", "gpu-2", "gpu-3"])
    # No rule requires it on those nodes.
    expect(panel.locator("pre")).to_have_count(0)

    cell(page, "node-exporter", "missed").click()
    expect(panel.locator("pre")).to_contain_text("{key: kubernetes.io/arch, operator: Equal")

    cell(page, "ssd-cache", "not-expected").click()
    expect(panel).to_contain_text("nodeSelector disk=ssd does not match")
    expect(panel.locator("pre")).to_have_count(0)


def test_states_differ_by_more_than_colour(show):
    page = show()
    states = ["covered", "missed", "blocked", "waiting", "not-expected"]
    signs = {style(page.locator(f"td .{each}").first, "content", "::before") for each in states}
    assert len(signs - {"none"}) == len(states)
    expect(page.get_by_role("button", name="2 blocked")).to_have_count(1)


def test_it_follows_the_light_or_dark_setting(show):
    def brightness(scheme):
        colour = style(show(color_scheme=scheme).locator("body"), "backgroundColor")
        return sum(map(int, colour[4:-1].split(","))) / 3

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_the_keyboard_reaches_everything(show):
    page = show()
    focused, panel = page.locator(":focus"), page.locator("#panel")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/")
    expect(focused).to_have_id("filter")
    press("Tab", "Tab", "Escape", "ArrowDown", "ArrowUp", "ArrowUp", "ArrowDown")
    expect(focused).to_have_accessible_name("2 blocked")
    expect(panel).to_contain_text("Choose a cell")
    press("Enter")
    expect(panel).to_contain_text("needs 1500m CPU")
    press("End")
    expect(panel).to_contain_text("win-1")
    press("Tab")
    expect(focused).to_have_text("Close")
    press("Enter")
    expect(focused).to_have_accessible_name("2 not expected")

    page.fill("#filter", "kube-proxy gpu-2")
    press("Tab", "Tab", "PageDown", "ArrowRight", "Space")
    expect(panel.locator("h3")).to_have_text("kube-system/kube-proxy-windows")
    expect(panel.locator(".names code")).to_have_text(["gpu-2", "gpu-1", "gpu-3"])


def test_the_filter_takes_daemon_sets_pools_and_nodes(show):
    page = show()
    page.fill("#filter", "LOG")
    expect(rows(page)).to_have_text(["logging/log-collector"])
    expect(page.locator("article:visible")).to_have_count(1)
    page.fill("#filter", "cp-2")
    expect(columns(page)).to_have_text(["web, control-plane"])
    expect(rows(page)).to_have_count(7)
    # A pool, and also a part of a DaemonSet's name.
    page.fill("#filter", "gpu")
    expect(columns(page).filter(has_text="gpu")).to_have_count(1)
    expect(cell(page, "log-collector", "missed")).to_be_visible()
    expect(rows(page).filter(has_text="ml/gpu-agent")).to_have_count(1)
    page.fill("#filter", "no-such-thing")
    expect(page.locator("#shown")).to_have_text("Nothing matches")
    page.fill("#filter", "")
    page.check("#troubled")
    expect(rows(page)).to_have_count(3)


def test_markup_in_names_and_messages_stays_text(show, tmp_path):
    odd = node(f"node{MARKUP}", pool=MARKUP)
    odd["spec"]["taints"] = [{"key": MARKUP, "effect": "NoSchedule"}]
    objects = [odd, node("web"), daemon_set(f"agent{MARKUP}", namespace=MARKUP)]
    exemption = {"for": ["a/b"], "reason": MARKUP}
    text = policy(EVERYWHERE | {"message": f"advice{MARKUP}"}, exemptions=[exemption])
    page = show(files(tmp_path, objects, text))
    cell(page, "agent", "missed").click()
    for kind in ("node", "agent", "advice", "taint ", "on "):
        expect(page.locator("#panel")).to_contain_text(kind + MARKUP)
    expect(page.locator("main")).to_contain_text(f"matches no DaemonSet ({MARKUP})")
    expect(page.locator("img")).to_have_count(0)
    expect(page).to_have_title("DaemonSet coverage")


def test_a_phone_scrolls_the_matrix_and_not_the_page(show):
    page = show(width=390)
    cell(page, "log-collector", "missed").click()
    expect(page.locator("#panel h3")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_without_scripts_the_matrix_and_the_findings_remain(show):
    page = show(java_script_enabled=False)
    assert rows(page).count() == 7
    assert "key: kubernetes.io/arch" in page.locator("#findings pre").first.inner_text()


def test_five_thousand_unlike_nodes_stay_small_and_readable(show, tmp_path):
    objects, text = large_cluster()
    page = show(files(tmp_path, objects, text), width=1920)
    assert (tmp_path / "audit.html").stat().st_size < 2_000_000
    expect(rows(page)).to_have_count(100)
    expect(columns(page)).to_have_count(MOST_GROUPS)
    expect(columns(page).last).to_be_in_viewport()

    name = objects[4321]["metadata"]["name"]
    page.fill("#filter", f"team-1/agent-1 {name}")
    page.locator("td button:visible").first.click()
    expect(page.locator("#panel code", has_text=name)).to_have_count(1)
    reason = page.locator("#panel .reason", has=page.get_by_role("button")).first
    count = int(reason.locator("b").inner_text().split()[0])
    reason.get_by_role("button").click()
    assert count in [each.locator("code").count() for each in page.locator(".reason").all()]
