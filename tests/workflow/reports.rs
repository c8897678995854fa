//! JUnit XML and the HTML page.

use super::{BAD_TAIL, holds};
use crate::common::Project;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

const PASSES: &str = r#"test("sound", || assert(true));"#;

/// Each case's name, and the element that says what became of it.
pub fn junit_cases(xml: &str) -> Vec<(String, String)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let case = |case: roxmltree::Node| {
        let ending = case
            .children()
            .map(|child| child.tag_name().name())
            .find(|tag| ["failure", "error", "skipped"].contains(tag));
        (case.attribute("name").unwrap().into(), ending.unwrap_or("passed").into())
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
}

fn pairs(cases: &[(&str, &str)]) -> Vec<(String, String)> {
    cases.iter().map(|&(name, ending)| (name.into(), ending.into())).collect()
}

#[test]
fn junit_has_every_verdict_and_the_files_that_do_not_load() {
    let project =
        Project::of(r#"test("a", || assert(true)); test("b", || assert(false, "oh")); test("c", || skip("later"));"#);
    project.write("scripts/broken.rhai", "let = ;");
    project.exits(2, "run --junit deep/er/junit.xml");
    let xml = project.read("deep/er/junit.xml");
    assert_eq!(
        junit_cases(&xml),
        pairs(&[("a", "passed"), ("b", "failure"), ("c", "skipped"), ("the file loads", "error")])
    );
    holds(&xml, &[r#"message="oh""#, r#"type="assertion""#, r#"message="later""#, "scripts/a.rhai:1", "Repeat: "]);
    holds(&xml, &[r#"classname="scripts.a""#, r#"file="scripts/a.rhai""#]);
}

#[test]
fn a_run_of_nothing_is_an_error_in_junit() {
    let project = Project::of(PASSES);
    project.exits(2, "run --filter absent --junit junit.xml");
    assert_eq!(junit_cases(&project.read("junit.xml")), pairs(&[("the run is complete", "error")]));
    project.exits(0, "run --junit junit.xml");
    assert_eq!(junit_cases(&project.read("junit.xml")), pairs(&[("sound", "passed")]));
}

#[test]
fn a_users_text_stays_text() {
    let project = Project::of(
        r#"matrix("<b>&\"]]>\x01\uffff", #{ k: ["</td><b>"] }, |c| { print("</pre><b>"); assert(false, "<b>"); });"#,
    );
    project.exits(1, "run --junit junit.xml --html page.html");
    assert_eq!(junit_cases(&project.read("junit.xml"))[0].0, r#"<b>&"]]>\u{1}\u{ffff}[k=</td><b>]"#);
    // The page's own one is round the finding's kind.
    assert_eq!(project.read("page.html").matches("<b>").count(), 1);
}

#[test]
fn the_page_has_a_grid_a_map_the_values_and_the_code() {
    let project = Project::of(BAD_TAIL);
    let report = project.run(&["run", "--html", "page.html"]).exits(1);
    let test = report.events.iter().find(|event| event["name"] == "tail[n=40,type=F32]").unwrap();
    let evidence = &test["evidence"][0];
    assert_eq!(evidence["map"], json!(vec!["0".repeat(32) + "99999999"; 8]));
    assert_eq!(
        evidence["first_wrong"][0],
        json!({ "lane": 32, "expected": ["2.0", "0x40000000"], "actual": ["1.0", "0x3f800000"], "ulp": 1 << 23 })
    );
    assert_eq!((&evidence["ulp_histogram"][0], &evidence["ulp_histogram"][24]), (&json!(256), &json!(64)));

    let page = project.read("page.html");
    assert_eq!(
        [r#"class="cell passed""#, r#"class="cell failed""#, "<svg"].map(|part| page.matches(part).count()),
        [4, 2, 2]
    );
    holds(
        &page,
        &[
            "<span>n=40</span>",
            ">type=F32</th>",
            "M32 7.5h8",
            "[1, 32]",
            "2^23–2^24",
            "largest distance is 8388608 ULP",
            r#"style="left:80.0%">32<"#,
            ">tail[n=40,type=F32]</a>",
            ".entry",
            "__global__",
            "let want = tabulate",
        ],
    );
    for link in page.split("href=\"").skip(1) {
        let target = link.split('"').next().unwrap().strip_prefix('#').expect("the page needs no other file");
        assert!(page.contains(&format!("id=\"{target}\"")), "{target}");
    }
}

#[test]
fn one_wrong_lane_shows_in_a_large_map_and_lanes_left_out_are_blank() {
    let project = Project::of(
        r#"test("t", || check(elementwise("abs", [zeros(U8, 1 << 18)]), #{
            expect: #{ out: concat([zeros(U8, (1 << 18) - 1), full(U8, 1, 1)]) },
            shape: #{ out: [512, 512] }, ranges: #{ out: [[1 << 17, 1 << 17]] },
        }));"#,
    );
    let report = project.run(&["run"]).exits(1);
    let evidence = &report.all("test")[0]["evidence"][0];
    assert_eq!(evidence["cell"], json!([4, 4]));
    assert_eq!((&evidence["map"][63], &evidence["map"][127]), (&json!(" ".repeat(128)), &json!("0".repeat(127) + "1")));
}

#[test]
fn a_shape_must_fit_its_buffer() {
    let suite = |shape| format!(r#"test("t", || check(elementwise("abs", [iota(U32, 6)]), #{{ shape: {shape} }}));"#);
    Project::of(&suite("[2, 3]")).exits(0, "run");
    holds(&Project::of(&suite("[2, 4]")).exits(1, "run"), &["has 8 lanes, but `out` has 6", "Fix:"]);
    holds(&Project::of(&suite("#{ a: [2, 3] }")).exits(1, "run"), &["not a writable buffer"]);
}

#[test]
fn only_an_earlier_report_is_replaced() {
    let project = Project::of(PASSES);
    project.write("notes.txt", "mine");
    for flag in ["--json", "--junit", "--html"] {
        holds(&project.exits(2, &format!("run {flag} notes.txt")), &["would overwrite notes.txt", "Fix:"]);
        project.exits(2, &format!("run {flag} scripts/a.rhai"));
        project.exits(2, &format!("run {flag} scripts"));
        for file in ["/dev/null", &flag[2..], &flag[2..]] {
            project.exits(0, &format!("run {flag} {file}"));
        }
    }
    holds(&project.exits(2, "run --junit same --html ./same"), &["named twice"]);
    assert_eq!((project.read("notes.txt").as_str(), project.read("scripts/a.rhai").as_str()), ("mine", PASSES));
}

#[test]
fn a_run_that_cannot_start_leaves_no_old_pass_behind() {
    let project = Project::of(PASSES);
    project.exits(0, "run --junit junit.xml");
    project.exits(2, "run absent --junit junit.xml");
    assert!(!project.path("junit.xml").exists());
    for broken in ["seed = ", "sead = 1"] {
        project.write("vyre-script.toml", "html = \"page.html\"");
        project.exits(0, "run --junit junit.xml --json events.json");
        project.write("vyre-script.toml", format!("{broken}\nhtml = \"page.html\""));
        project.exits(2, "run --junit junit.xml --json events.json");
        assert!(["junit.xml", "page.html", "events.json"].iter().all(|report| !project.path(report).exists()));
    }
}

#[test]
fn under_watch_the_reports_hold_every_suite_at_each_summary() {
    let project = Project::new(&[("scripts/a.rhai", PASSES), ("scripts/b.rhai", r#"test("old", || assert(false));"#)]);
    let mut command = project.command();
    command.args(["watch", "--json", "-", "--junit", "junit.xml", "--html", "page.html"]);
    let mut watch = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let events = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut rounds =
        events.filter(|event| event["event"] == "summary").map(|_| junit_cases(&project.read("junit.xml")));
    let first = rounds.next();
    project.write("new", r#"test("new", || assert(true));"#);
    std::fs::rename(project.path("new"), project.path("scripts/a.rhai")).unwrap();
    let (second, page) = (rounds.next(), project.read("page.html"));
    std::fs::remove_file(project.path("scripts/b.rhai")).unwrap();
    let third = rounds.next();
    watch.kill().and_then(|()| watch.wait()).unwrap();

    assert_eq!(first, Some(pairs(&[("sound", "passed"), ("old", "failure")])));
    assert_eq!(second, Some(pairs(&[("new", "passed"), ("old", "failure")])));
    holds(&page, &["1 passed, 1 failed"]);
    assert_eq!(third, Some(pairs(&[("new", "passed")])));
}

#[test]
fn ten_thousand_failures_all_have_a_cell_on_a_page_of_bounded_size() {
    let project = Project::of(
        r#"matrix("m", #{ a: 0..100, b: 0..100 }, |c| { let x = "x"; x.pad(3000, 'x'); print(x); assert(false); });"#,
    );
    project.exits(1, "run --html page.html");
    let page = project.read("page.html");
    assert_eq!(page.matches(r#"class="cell failed""#).count(), 10_000);
    assert!(page.len() < 16 << 20, "{}", page.len());
}

#[test]
fn a_link_opens_the_same_test_after_the_next_run_and_its_command_repeats_that_test_alone() {
    let project = Project::of(r#"test("add", || assert(false)); test("add more", || assert(false));"#);
    let panel = |name: &str| {
        project.run(&["run", "--html", "page.html"]);
        let page = project.read("page.html");
        page.split("<section").find(|panel| panel.contains(&format!(">{name}</h2>"))).unwrap().to_owned()
    };
    let (before, id) =
        (panel("add"), |panel: &str| panel.split_once("id=").unwrap().1.split('"').nth(1).unwrap().to_owned());
    let command =
        before.split_once("Repeat it with<textarea readonly>vyre-script ").unwrap().1.split('<').next().unwrap();
    holds(&project.exits(1, command), &["0 passed, 1 failed"]);
    project.write("scripts/a.rhai", format!("{PASSES} {}", project.read("scripts/a.rhai")));
    project.write("scripts/0.rhai", "let = ;");
    assert!(id(&panel("add")) == id(&before) && id(&panel("add more")) != id(&before));
    holds(&project.read("page.html"), &[">1 file did not load; 1 passed, 2 failed, 0 skipped</h1>"]);
}

#[test]
fn the_page_names_each_kernels_code_and_says_where_it_has_none() {
    let project = Project::of(&format!(
        r#"test("scale", || {{
            let twice = kernel("twice", #{{ workgroup: 4 }}, || {{ let y = output("y", F32, 4); y[gid()] = 2.0 * input("x", F32, 4)[gid()]; }});
            let given = #{{ x: iota(F32, 4), y: empty(F32, 4), n: 4 }};
            check(launch(cuda("{}/kernels/scale.cu", "scale"), given, #{{ workgroup: 4 }}), #{{ oracle: launch(twice, #{{ x: given.x }}) }});
        }});
        matrix("many", #{{ n: 0..1000 }}, |c| check(elementwise(|a| a + c.n, [iota(U32, 1)])));"#,
        crate::common::ROOT
    ));
    project.exits(0, "run --html page.html -j1 --paths emulator");
    let wanted = [
        "PTX of <code>scale",
        "Generated code of <code>twice",
        "<code>vyre-script emit</code>",
        "<small>n=999</small>",
    ];
    holds(&project.read("page.html"), &wanted);
    holds(&project.exits(0, "emit --filter scale"), &["scale(", ".loc"]);
}

/// No browser is at hand, so this holds the page to the rules that make it fit a phone.
#[test]
fn a_heat_map_has_numbered_sides_and_shrinks_with_the_screen() {
    let project = Project::of(
        r#"test("t", || check(elementwise(|a| a % 4000, [iota(U32, [64, 64])]), #{ expect: #{ out: iota(U32, [64, 64]) } }));"#,
    );
    project.exits(1, "run --html page.html");
    let page = project.read("page.html");
    let map = page.split_once("<svg class=\"map\"").unwrap().1.split_once('>').unwrap().0;
    assert!(map.contains("viewBox=\"0 0 64 64\"") && !map.contains("width"), "{map}");
    let rule = |selector: &str| page.split_once(&format!("\n{selector} {{")).unwrap().1.split_once('}').unwrap().0;
    holds(rule(".map"), &["width: 100%"]);
    holds(rule("figure"), &["max-width: 100%", "minmax(0,"]);
    holds(rule(".lanes td"), &["overflow-wrap: normal"]);
    holds(&page, &["left:50.0%\">32<", "top:50.0%\">32<"]);
}
