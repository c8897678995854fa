//! CUDA kernels as people write them, each also with the fault that people make in it.
//!
//! Above a kernel stands `// workgroups x threads -> outputs: expected`, the last a Rhai expression in `i`.
//! Compiled with `FAULTY`, it must get the finding that a comment names, at a line that has that comment.

use crate::common::{Project, ROOT, Report};
use std::{collections::BTreeMap, fs};

const MODES: [&str; 3] = ["-lineinfo", "-G", "--use_fast_math"];

const PRELUDE: &str = "
    fn x(i) { (37 * i + 11) % 101 }
    fn sum(first, count) { let total = 0; for i in 0..count { total += x(first + i); } total }
    fn product(r, c) { let total = 0; for k in 0..16 { total += (x(16 * r + k) % 4) * (x(256 + 16 * k + c) % 4); } total }
";

/// By each test's name: the finding that it must get, and the lines where it may.
type Verdicts = BTreeMap<String, Option<(String, Vec<u64>)>>;

fn run(file: &str, args: &[&str]) -> (Report, Verdicts) {
    let path = format!("{ROOT}/tests/foreign/twins/{file}.cu");
    let text = fs::read_to_string(&path).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let starts: Vec<usize> = (0..lines.len()).filter(|&line| lines[line].starts_with("KERNEL(")).collect();
    let (mut suite, mut verdicts) = (PRELUDE.to_owned(), BTreeMap::new());
    for (&start, &end) in starts.iter().zip(starts[1..].iter().chain([&lines.len()])) {
        let entry = lines[start].split(['(', ')']).nth(1).unwrap();
        let (shape, expected) = lines[start - 1].split_once(": ").unwrap();
        let ["//", grid, "x", threads, "->", len] = Vec::from_iter(shape.split(' '))[..] else { panic!("{shape}") };
        let marks: Vec<(usize, &str)> =
            (start..end).filter_map(|line| Some((line + 1, lines[line].split_once(";  // ")?.1))).collect();
        for mode in MODES {
            let kind = marks.first().filter(|(_, mark)| mode != "-G" || !mark.ends_with(" when optimized"));
            let lines = marks.iter().map(|mark| mark.0 as u64).collect();
            let fault = kind.map(|(_, mark)| (mark.trim_end_matches(" when optimized").to_owned(), lines));
            for verdict in [None].into_iter().chain(fault.map(Some)) {
                let faulty = verdict.is_some();
                let name = format!("{entry} {mode} {}", if faulty { "guilty" } else { "innocent" });
                suite += &format!(
                    r#"test("{name}", || {{
                        let options = #{{ workgroup: {threads}, defines: #{{ FAULTY: {faulty} }}, flags: ["{mode}"] }};
                        let k = cuda("{path}", "{entry}", options, || {{ input("x", I32, 512); output("out", I32, {len}); }});
                        let run = launch(k, #{{ x: tabulate(I32, 512, |i| x(i)) }}, #{{ grid: {grid}, shared_bytes: 1024 }});
                        check(run, #{{ expect: #{{ out: tabulate(I32, {len}, |i| {expected}) }} }});
                    }});"#
                );
                verdicts.insert(name, verdict);
            }
        }
    }
    (Project::of(&suite).run(&[&["run", "--timeout", "200"], args].concat()), verdicts)
}

fn judge(file: &str, args: &[&str]) {
    let (report, verdicts) = run(file, args);
    let selected = verdicts.values().filter(|verdict| verdict.is_none() || !args.contains(&"--filter"));
    assert_eq!(report.all("test").len(), selected.count(), "{}", report.text);
    let is_right = |test: &&serde_json::Value| match (&verdicts[test["name"].as_str().unwrap()], &test["findings"][0]) {
        (None, _) => test["status"] == "passed",
        (Some((kind, lines)), found) => {
            let is_in_file = found["file"].as_str().is_some_and(|name| name.ends_with(&format!("{file}.cu")));
            found["kind"] == **kind && is_in_file && lines.iter().any(|&line| found["line"] == line)
        }
    };
    let wrong = report.all("test").into_iter().filter(|test| !is_right(test));
    let wrong = Vec::from_iter(wrong.map(|test| format!("{}: {}", test["name"], test["findings"][0])));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

macro_rules! files {
    ($($file:ident: $(#[$attribute:meta])* $test:ident,)*) => {$(
        mod $file {
            #[test]
            $(#[$attribute])*
            fn $test() {
                super::judge(stringify!($file), &["--paths", "emulator"]);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn passes_on_the_gpu() {
                super::judge(stringify!($file), &["--require-gpu", "--filter", "innocent"]);
            }
        }
    )*};
}

files! {
    workgroup: gets_its_verdicts,
    memory: gets_its_verdicts,
    grid: gets_its_verdicts,
    floats: gets_its_verdicts,
    groups: #[ignore = "slow"] slow_gets_its_verdicts,
    cub: #[ignore = "slow"] slow_gets_its_verdicts,
}
