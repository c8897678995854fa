//! Each check's guilty module and its innocent twin, from `cases.txt`. `ptxas` confirms every verdict.

use super::judges::{self, Severity};

const CASES: &str = include_str!("cases.txt");
const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";
const KERNEL: &str = ".visible .entry k(.param .u64 p) { .reg .pred %p<2>; .reg .b16 %h<4>; .reg .b32 %r<4>; \
                      .reg .b64 %d<4>; .reg .f32 %f<4>; .reg .u32 %u;\n";

/// The module without the lines that start with `omitted`, and the number of its last `-` line.
fn module(body: &str, omitted: char) -> (String, Option<usize>) {
    let mut text = String::new();
    if !body.contains(".version") {
        text += HEADER;
    }
    let is_whole = body.contains(".entry") || body.contains(".func") || body.contains(".version");
    if !is_whole {
        text += KERNEL;
    }
    let mut guilty = None;
    for line in body.lines().filter(|line| !line.starts_with(omitted)) {
        text += line.get(1..).unwrap_or("");
        text += "\n";
        if line.starts_with('-') {
            guilty = Some(text.lines().count());
        }
    }
    if !is_whole {
        text += "ret; }\n";
    }
    (text, guilty)
}

#[test]
fn each_check_fires_on_the_guilty_line_and_spares_the_twin() {
    let mut failures = Vec::new();
    for case in CASES.split("\n= ").skip(1) {
        let (title, body) = case.split_once('\n').unwrap();
        let (kind, expected) = title.split_once(": ").unwrap();
        let ((guilty, line), (innocent, _)) = (module(body, '+'), module(body, '-'));
        let severity = if kind == "warning" { Severity::Warning } else { Severity::Error };
        let remarks = judges::remarks(&guilty);
        let is_reported = remarks.iter().any(|remark| {
            remark.severity == severity
                && line.is_none_or(|line| line == remark.line)
                && expected.split(" … ").all(|part| remark.text.contains(part))
        });
        let on_twin = judges::remarks(&innocent);
        let by_ptxas = (judges::ptxas(&guilty), judges::ptxas(&innocent));
        if !is_reported || !on_twin.is_empty() || by_ptxas.0.is_empty() == (kind == "error") || !by_ptxas.1.is_empty() {
            failures.push(format!("{title}\n  guilty: {remarks:?}\n  twin: {on_twin:?}\n  ptxas: {by_ptxas:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn unusual_syntax_is_accepted_with_either_line_ending() {
    let text = include_str!("unusual.ptx");
    assert_eq!(judges::ptxas(text), []);
    assert_eq!(judges::lint(text), []);
    let windows = format!("{text}bogus").replace('\n', "\r\n");
    let lines: Vec<_> = judges::lint(&windows).into_iter().map(|(line, _)| line).collect();
    assert_eq!(lines, [text.lines().count() + 1]);
}

#[test]
fn deep_nesting_is_refused_without_a_crash() {
    for (before, opener) in [("", "{"), ("mov.b32 %r1, ", "("), ("mov.b32 %r1, ", "-"), ("mov.b32 %r1, ", "a[")] {
        let refusals = judges::lint(&format!("{HEADER}{KERNEL}{before}{}", opener.repeat(100_000)));
        assert!(refusals[0].1.contains("nested more than"), "{opener}: {refusals:?}");
    }
}

#[test]
fn a_file_cut_anywhere_in_a_kernel_is_refused_without_a_crash() {
    let text = include_str!("unusual.ptx");
    for end in (0..text.find("// The kernel ends.").unwrap()).step_by(23) {
        assert_ne!(judges::lint(&text[..end]), [], "cut at byte {end}");
    }
}
