"""`audit -o html` in a real Chromium, from files, with the network off."""

import json
import shutil

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from tests.support.audited import (
    EVERYWHERE,
    EXAMPLE,
    SILENT,
    daemon_set,
    files,
    large_cluster,
    node,
    pod,
    policy,
)
from tests.support.command_line import daemonguard
from webhook.report.matrix import MOST_GROUPS

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
MARKUP = '</script><img src=x onerror="document.title=1">{{7*7}}&amp;\N{SNOWMAN}'

IS_ON_TOP = """(cell) => {
    const { left, right, top, bottom } = cell.getBoundingClientRect();
    const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
    return corners.every((corner) => cell.contains(document.elementFromPoint(...corner)));
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens an audit. Any request but for the page itself, and any complaint, fails the test."""
    file, requests, complaints, pages = tmp_path / "audit.html", [], [], []

    def opened(options=EXAMPLE, width=1280, address="", **settings):
        file.write_bytes(daemonguard("audit", *options, "-o", "html").stdout_bytes)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **settings)
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(file.as_uri() + address)
        if settings.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert (set(requests), complaints) == ({file.as_uri()}, [])


def rows(page):
    return page.locator(".name:visible")


def columns(page):
    return page.locator(".group:visible b")


def cell(page, name, state):
    return page.locator("tbody tr", has_text=name).locator(f"td .{state}").first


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
    expect(panel.locator(".reason .why")).to_have_text(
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


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def totals(page):
    return page.locator(".totals li:visible b")


def test_the_keyboard_reaches_everything(show):
    page = show()
    focused, panel = page.locator(":focus"), page.locator("#panel")
    press(page, "/")
    expect(focused).to_have_id("filter")
    press(page, "Tab", "Tab", "Tab", "Escape", "ArrowDown", "ArrowUp", "ArrowUp", "ArrowDown")
    expect(focused).to_have_accessible_name("2 blocked")
    expect(panel).to_contain_text("Choose a cell")
    press(page, "Enter")
    expect(panel).to_contain_text("needs 1500m CPU")
    press(page, "Home")
    expect(panel).to_contain_text("15 of 17 pods ready")
    press(page, "End")
    expect(panel).to_contain_text("win-1")
    press(page, "Tab")
    expect(focused).to_have_text("Close")
    press(page, "Enter")
    expect(focused).to_have_accessible_name("2 not expected")


def test_each_missed_cell_has_its_own_causes_nodes_and_fix(show, tmp_path):
    nodes = [node(f"n{at}", f"t{at}:NoSchedule", pool=f"p{at}") for at in range(10)]
    splitters = [daemon_set(f"s{at}", nodeSelector={"pool": f"p{at}"}) for at in range(10)]
    rules = [EVERYWHERE | {"name": it, "for": ["*/agent"], "nodes": it} for it in ("p0", "p1")]
    text = policy(*rules, nodeSets={"p0": "pool=p0", "p1": "pool=p1"})
    objects = [*nodes, node("web"), daemon_set(), daemon_set("free"), *splitters]
    page = show(files(tmp_path, objects, text))
    panel = page.locator("#panel")
    for name, count in (("agent", 2), ("free", 10)):
        missed = page.locator("tbody tr", has_text=name).locator("td .missed")
        expect(missed).to_have_count(count)
        for at, each in enumerate(missed.all()):
            each.click()
            expect(panel.locator(".why")).to_have_text(f"untolerated taint t{at}:NoSchedule")
            expect(panel.locator(".names code")).to_have_text([f"n{at}"])
            if name == "agent":
                fixes = panel.locator("pre").all_text_contents()
                assert [[it["key"] for it in yaml.safe_load(fix)] for fix in fixes] == [[f"t{at}"]]
            else:
                expect(each).to_have_accessible_name("1 missed, breaks no rule")
                expect(panel).to_contain_text("No fix is offered: no rule asks for a pod here")


def test_a_nodes_name_gives_that_nodes_own_states_and_every_cause(show, tmp_path):
    # So many nodes wait in different ways that the groups cannot keep them apart.
    keys = [f"ToBeDeletedByClusterAutoscaler={at}:NoSchedule" for at in range(25)]
    nodes = [node(f"web-1{at}", key, pool="web") for at, key in enumerate(keys)]
    joining = node("web-1", "karpenter.sh/unregistered:NoExecute", pool="web")
    others = [
        daemon_set(
            f"s{at}", tolerations=[{"key": "ToBeDeletedByClusterAutoscaler", "value": str(at)}]
        )
        for at in range(25)
    ]
    cache = daemon_set("cache", nodeSelector={"disk": "ssd"})
    objects = [*nodes, joining, node("web-2", pool="web"), daemon_set(), cache, *others]
    options = files(tmp_path, objects, policy(SILENT))
    page = show(options)
    expect(columns(page)).to_have_count(1)
    expect(cell(page, "agent", "covered")).to_be_visible()

    page.fill("#filter", "web-1")
    expect(page.locator("#shown")).to_contain_text("1 of 27 nodes")
    report = json.loads(daemonguard("explain", "--node=web-1", *options, "-ojson").stdout)
    causes = {each["name"]: each["skipped"]["web-1"] for each in report["daemonSets"]}
    for name, state in (("agent", "waiting"), ("cache", "not-expected")):
        cell(page, name, state).click()
        shown = page.locator("#panel .reason p").all_text_contents()
        for text, cause in zip(shown, causes[name], strict=True):
            assert cause["message"].startswith(text.removeprefix("and "))


def test_the_address_keeps_the_filter_and_the_cell(show):
    page = show()
    page.fill("#filter", "gpu-2")
    page.get_by_label("Namespace").select_option("logging")
    page.get_by_label("Show", exact=True).select_option("missed")
    cell(page, "log-collector", "missed").click()
    sent = show(address="#" + page.url.partition("#")[2])
    page.reload()
    for each in (page, sent):
        expect(each.locator("#filter")).to_have_value("gpu-2")
        expect(each.get_by_label("Show", exact=True)).to_have_value("missed")
        expect(rows(each)).to_have_text(["logging/log-collector"])
        expect(each.locator("[aria-current]")).to_have_count(1)
        expect(each.locator("#panel .names code")).to_have_text(["gpu-2"])


def test_an_address_from_another_report_says_what_is_gone_and_shows_everything(show):
    page = show(address="#namespace=gone&show=x&ds=gone/agent&on=%zz")
    for gone in ("namespace gone", "DaemonSet gone/agent", "column %zz"):
        expect(page.locator("#notice")).to_contain_text(gone)
    expect(rows(page)).to_have_count(7)
    expect(page.locator("#panel")).to_contain_text("Choose a cell")


def test_totals_follow_the_filter_the_namespace_and_missed_only(show):
    page = show()
    expect(totals(page)).to_have_text(["5 nodes missed", "2 nodes blocked"])
    page.fill("#filter", "arm-1")
    expect(totals(page)).to_have_text(["1 node missed", "1 node blocked"])
    page.fill("#filter", "")
    page.get_by_label("Namespace").select_option("logging")
    expect(totals(page)).to_have_text(["3 nodes missed"])
    page.get_by_label("Namespace").select_option("ml")
    expect(totals(page)).to_have_text(["No gaps"])
    page.get_by_label("Namespace").select_option("")
    shares = page.locator("tbody th small").all_text_contents()
    page.get_by_label("Show", exact=True).select_option("missed")
    expect(page.locator("tbody th small")).to_have_text(shares)
    expect(rows(page)).to_have_text(["monitoring/node-exporter", "logging/log-collector"])
    expect(columns(page)).to_have_text(["arm", "gpu"])
    expect(totals(page)).to_have_text(["5 nodes missed"])


@pytest.mark.parametrize("taints", [1, 20])
def test_the_keyboard_copies_a_fix_that_is_whole_yaml(show, tmp_path, taints):
    keys = [f"example.com/dedicated-{at:02}" for at in range(taints)]
    objects = [node("web"), *(node(f"n{at}", f"{key}:NoSchedule") for at, key in enumerate(keys))]
    options = files(tmp_path, [*objects, daemon_set()], policy(EVERYWHERE))
    page = show(options, permissions=["clipboard-read", "clipboard-write"])
    cell(page, "agent", "missed").focus()
    for _ in range(5):
        press(page, "Tab")
        if page.locator(":focus").text_content() == "Copy":
            break
    press(page, "Enter")
    expect(page.locator("#panel .copy")).to_have_text("Copied")
    copied = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))
    assert copied == [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in keys]


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("pools", [3, 15])
def test_long_names_and_headings_are_whole(show, tmp_path, width, pools):
    names = [f"{'productionhighmemoryspot' * 2}{at}" for at in range(pools)]
    agents = [
        daemon_set(f"opentelemetry{name}", namespace=name, nodeSelector={"pool": name})
        for name in names
    ]
    objects = [*(node(name, pool=name) for name in names), *agents]
    page = show(files(tmp_path, objects, policy(SILENT)), width=width)
    expect(columns(page)).to_have_text(sorted(names))
    overflowing = """(all) => all.filter((it) =>
        it.scrollWidth > it.clientWidth + 1 || it.scrollHeight > it.clientHeight + 2).length"""
    assert page.locator("#matrix th, #matrix th div, .name").evaluate_all(overflowing) == 0


@pytest.mark.parametrize(
    ("status", "pods", "total", "cells"),
    [
        ((3, 0, 0, 0), [], "3 pods not ready", ["3"]),
        ((3, 2, 2, 0), [], "1 pod not ready", []),
        (None, [pod("a", ready=True), pod("b")], "2 pods not ready", ["2"]),
    ],
)
def test_missing_pods_are_a_gap(show, tmp_path, status, pods, total, cells):
    objects = [*map(node, "abc"), daemon_set(status=status), *pods]
    page = show(files(tmp_path, objects, policy(SILENT)))
    expect(totals(page)).to_have_text([total])
    expect(page.locator("td .not-ready")).to_have_text(cells)
    expect(page.locator("tbody th small")).to_have_text(f"{3 - int(total[0])}/3")
    if pods:
        whys = ["the pod is not Ready", "the controller has made no pod"]
        expect(page.locator("#panel .why")).to_have_text(whys)
        cell(page, "agent", "covered").click()
        expect(page.locator("#panel .why")).to_have_text("it runs here: its pod is Ready")


def test_a_required_agent_that_is_absent_is_a_gap(show, tmp_path):
    rule = {"name": "edr", "check": "running", "for": ["security/edr"]}
    # A dump of one namespace would not show that another lacks it.
    other = daemon_set(namespace="logging")
    page = show(files(tmp_path, [node("a"), daemon_set(), other], policy(rule)))
    expect(totals(page)).to_have_text(["1 absent"])
    expect(page.locator("#agents")).to_contain_text("unmet")
    expect(page.locator("#findings")).to_contain_text("security/edr does not exist")


def test_it_says_what_it_is_of_and_what_rules_count(show, tmp_path):
    pools = {"spot": {"labels": {"kubernetes.io/os": "linux"}, "taints": ["spot:NoSchedule"]}}
    objects = [node("a"), node("v", type="virtual-kubelet"), daemon_set()]
    page = show(
        [*files(tmp_path, objects, policy(EVERYWHERE, pools=pools)), "--cluster-name", MARKUP]
    )
    for text in (MARKUP, "date unknown", "sha256:"):
        expect(page.locator("#evidence")).to_contain_text(text)
    expect(page.locator("#sets")).to_contain_text("counts 1 node, of 2 in the cluster")
    expect(page.locator("#sets")).to_contain_text("1 left out")
    expect(page.locator("#declared-pools")).to_contain_text("taint spot:NoSchedule")
    expect(page.locator("#pools")).to_contain_text("default/agent")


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
    expect(columns(page)).to_have_text(["gpu"])
    expect(rows(page)).to_have_count(7)
    expect(page.locator("#notice")).to_contain_text("Showing the pool gpu")
    page.get_by_role("button", name="1 DaemonSet named like gpu").click()
    expect(page.locator("#filter")).to_have_value("ds:gpu")
    expect(rows(page)).to_have_text(["ml/gpu-agent"])
    page.fill("#filter", "no-such-thing")
    expect(page.locator("#shown")).to_have_text("Nothing matches")
    page.fill("#filter", "")
    page.get_by_label("Show", exact=True).select_option("problems")
    expect(rows(page)).to_have_count(3)


def test_markup_in_names_and_messages_stays_text(show, tmp_path):
    odd = node(f"node{MARKUP}", pool=MARKUP)
    odd["spec"]["taints"] = [{"key": MARKUP, "effect": "NoSchedule"}]
    objects = [odd, node("web"), daemon_set(f"agent{MARKUP}", namespace=MARKUP)]
    exemption = {"for": ["a/b"], "reason": MARKUP}
    text = policy(EVERYWHERE | {"message": f"advice{MARKUP}"}, exemptions=[exemption])
    page = show(files(tmp_path, objects, text))
    cell(page, "agent", "missed").click()
    for kind in ("node", "agent", "advice", "taint ", "on node"):
        expect(page.locator("#panel")).to_contain_text(kind + MARKUP)
    expect(page.locator("main")).to_contain_text(f"matches no DaemonSet ({MARKUP})")
    expect(page.locator("img")).to_have_count(0)
    expect(page).to_have_title("DaemonSet coverage")


def test_on_a_phone_the_chosen_cell_stays_in_view(show):
    page = show(width=390)
    cell(page, "ssd-cache", "covered").click()
    for key in ("End", "PageUp", "PageDown", "ArrowLeft"):
        assert page.locator("[aria-current]").evaluate(IS_ON_TOP)
        expect(page.locator("#panel h3")).to_be_in_viewport()
        press(page, key)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_on_a_phone_the_focused_cell_is_never_behind_the_names(show):
    page = show(width=390)
    cell(page, "ssd-cache", "covered").focus()
    for key in ("End", *["ArrowLeft"] * columns(page).count(), "PageUp"):
        press(page, key)
        assert page.locator(":focus").evaluate(IS_ON_TOP)


def test_on_a_phone_a_column_of_many_pools_shows_the_cause(show, tmp_path):
    nodes = [node(f"n{at}", "batch:NoSchedule", pool=f"batch-workers-{at}") for at in range(30)]
    page = show(files(tmp_path, [*nodes, node("web"), daemon_set()], policy(EVERYWHERE)), width=390)
    cell(page, "agent", "missed").click()
    assert page.locator("#panel .title").bounding_box()["height"] < 80
    expect(page.locator("#panel .why")).to_be_in_viewport()
    expect(page.locator("#panel .pools")).to_contain_text("In 30 pools")


def test_a_filter_finds_what_breaks_a_rule_and_a_cell_leads_with_its_denial(show):
    page = show()
    page.get_by_label("Show", exact=True).select_option("rules")
    expect(rows(page).first).to_have_text("monitoring/node-exporter")
    expect(rows(page).filter(has_text="log-collector")).to_have_count(0)
    expect(columns(page)).to_have_text(["arm"])
    cell(page, "node-exporter", "missed").click()
    expect(page.locator("#panel .title + *")).to_contain_text("deny monitoring/node-exporter")


def test_totals_and_cards_follow_a_namespace_and_a_node(show, tmp_path):
    rule = {"name": "edr", "check": "running", "for": ["security/edr"], "nodes": "web"}
    nodes = [node("a", pool="web"), node("b", pool="db"), node("c", pool="db")]
    objects = [*nodes, daemon_set(status=(3, 3, 1, 0)), daemon_set("other", namespace="logs")]
    page = show(files(tmp_path, objects, policy(rule, nodeSets={"web": "pool=web"})))
    for query, namespace, expected in (
        ("", "", ["1 absent", "2 pods not ready"]),
        ("", "default", ["2 pods not ready"]),
        ("a", "", ["1 absent", "up to 1 pod not ready"]),
        ("b", "", ["up to 1 pod not ready"]),
        ("edr", "", ["1 absent"]),
    ):
        page.fill("#filter", query)
        page.get_by_label("Namespace").select_option(namespace)
        expect(totals(page)).to_have_text(expected)
        for cards in ("#agents .card", "article:has-text('security/edr')"):
            expect(page.locator(f"{cards}:visible")).to_have_count(expected.count("1 absent"))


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
    expect(page.locator("td button:visible")).to_have_count(1)
    page.locator("td button:visible").click()
    expect(page.locator("#panel .reason .names code")).to_have_text([name])

    page.fill("#filter", "team-0/agent-0")
    page.locator("td button:visible").first.click()
    reason = page.locator("#panel .reason").first
    count = int(reason.locator("b").inner_text().split()[0])
    few = reason.locator("code").count()
    reason.get_by_role("button").click()
    expect(reason.locator("code")).to_have_count(count)
    assert few < count
    assert reason.bounding_box()["height"] < 800
    reason.get_by_role("button", name="show fewer").click()
    expect(reason.locator("code")).to_have_count(few)


def test_a_thousand_findings_stay_small_and_whole(show, tmp_path):
    objects, _ = large_cluster()
    rules = [EVERYWHERE | {"name": f"everywhere-{at}"} for at in range(15)]
    page = show(files(tmp_path, objects, policy(*rules)))
    assert (tmp_path / "audit.html").stat().st_size < 2_000_000
    assert page.locator("#findings .is-deny").count() > 1000
    expect(page.locator("#findings li").first).to_contain_text(" missed: ")
