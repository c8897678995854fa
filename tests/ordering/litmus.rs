//! Litmus tests of the memory model, in PTX. `litmus.txt` explains the notation.

use crate::common::Project;
use itertools::{Itertools, iproduct};

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// Each thread is a workgroup.
    Workgroups,
    /// Each is the first lane of a warp, in one workgroup.
    Warps,
}

struct Litmus {
    name: String,
    placement: Placement,
    threads: Vec<String>,
    /// `clean`, `warning`, or the kind of the first finding.
    verdict: String,
}

impl Litmus {
    fn ptx(&self) -> String {
        let mut labels = 0..;
        let mut statement = |text: &str| match text.trim().split_once(" until ") {
            Some((read, value)) => {
                let label = labels.next().unwrap();
                let compare = if value == "true" { String::new() } else { format!("setp.eq.u32 %p, %v, {value};") };
                format!("again{label}: {read}; {compare} @!%p bra again{label};\n")
            }
            None => format!("{};\n", text.trim()),
        };
        let body = |(index, thread): (usize, &String)| {
            let statements = thread.split(';').filter(|it| !it.trim().is_empty()).map(&mut statement).join("");
            let keep = format!("st.global.u32 [kept + {}], %x;", 4 * index);
            format!("setp.ne.u32 %p, %role, {index}; @%p bra after{index};\n{statements}{keep} ret;\nafter{index}:\n")
        };
        let role = if self.placement == Placement::Warps { "shr.u32 %role, %v, 5" } else { "mov.u32 %role, %ctaid.x" };
        format!(
            ".version 8.6\n.target sm_90\n.address_size 64\n\
             .global .u32 x; .global .u32 y; .global .u32 flag; .global .u32 other; .global .u32 kept[4];\n\
             .visible .entry litmus() {{\n\
             .reg .pred %p; .reg .u32 %role, %v, %x; .reg .b64 %state;\n\
             .shared .u32 s; .shared .u32 t; .shared .u32 sflag; .shared .b64 bar;\n\
             mov.u32 %v, %tid.x; setp.eq.u32 %p, %v, 0; mov.u32 %x, 0; {role};\n\
             @%p st.shared.u32 [s], 0; @%p st.shared.u32 [t], 0; @%p st.shared.u32 [sflag], 0; @%p mbarrier.init.shared.b64 [bar], 1;\n\
             bar.sync 0; mov.u32 %v, %laneid; setp.ne.u32 %p, %v, 0; @%p ret;\n{}ret; }}\n",
            self.threads.iter().enumerate().map(body).join("")
        )
    }

    fn test(&self, file: &str) -> String {
        let (count, name) = (self.threads.len(), &self.name);
        let (grid, threads) = if self.placement == Placement::Warps { (1, 32 * count) } else { (count, 1) };
        format!(
            "test({name:?}, || sanitize(launch(ptx({file:?}, \"litmus\", #{{ workgroup: {threads} }}, || {{}}), #{{}}, #{{ grid: {grid} }})));\n"
        )
    }
}

fn judge(tests: &[Litmus]) {
    let project = Project::of(&tests.iter().enumerate().map(|(index, it)| it.test(&format!("{index}.ptx"))).join(""));
    tests.iter().enumerate().for_each(|(index, it)| project.write(&format!("scripts/{index}.ptx"), it.ptx()));
    let report = project.run(&["run", "--schedules", "8"]);
    assert_eq!(report.all("test").len(), tests.len(), "{}", report.text);
    let wrong = report.all("test").into_iter().filter_map(|test| {
        let warning = test["warnings"].get(0).map_or("clean", |_| "warning");
        let got = test["findings"][0]["kind"].as_str().unwrap_or(warning);
        let wanted = &tests[test["index"].as_u64().unwrap() as usize].verdict;
        (got != wanted).then(|| format!("{}: {got}, not {wanted}: {}", test["name"], test["findings"][0]["message"]))
    });
    let wrong = wrong.collect_vec();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_listed_tests_get_their_verdicts() {
    let lines = include_str!("litmus.txt").lines().filter(|line| !line.starts_with('#')).join("\n");
    let mut tests = Vec::new();
    for block in lines.split("\n\n").map(str::trim).filter(|block| !block.is_empty()) {
        let (heading, threads) = block.split_once('\n').unwrap();
        let (name, verdicts) = heading.rsplit_once(": ").unwrap();
        for (placement, verdict) in [Placement::Workgroups, Placement::Warps].into_iter().zip(verdicts.split(", ")) {
            let name =
                format!("{name}, between {}", if placement == Placement::Warps { "warps" } else { "workgroups" });
            let threads = threads.replace("\n  ", ";").lines().map(String::from).collect();
            tests.extend((verdict != "-").then(|| Litmus { name, placement, threads, verdict: verdict.into() }));
        }
    }
    judge(&tests);
}

/// One side of a message, and the narrowest scopes of its strong access and of what makes that release or acquire.
struct Side {
    code: String,
    scope: &'static str,
    ordering: Option<&'static str>,
}

/// `access` has `ORDER` where the order and the scope go. `fence` puts a fence on its proper side.
fn sides(accesses: &[&str], half: &str, fence: impl Fn(&str, &str) -> String) -> Vec<Side> {
    let (scopes, mut sides) = (["cta", "gpu", "sys"], Vec::new());
    for (access, scope) in iproduct!(accesses, scopes) {
        let with = |order: &str| access.replace("ORDER", &format!("{order}.{scope}"));
        sides.push(Side { code: with("relaxed"), scope, ordering: None });
        sides.push(Side { code: with(half), scope, ordering: Some(scope) });
        for (order, of_fence) in
            iproduct!(["sc", "acq_rel", "release", "acquire"], scopes).filter(|it| it.1 != "sys" || scope == "sys")
        {
            let orders = order == half || !["release", "acquire"].contains(&order);
            sides.push(Side {
                code: fence(&with("relaxed"), &format!("fence.{order}.{of_fence}")),
                scope,
                ordering: orders.then_some(of_fence),
            });
        }
    }
    sides
}

#[test]
fn a_message_passes_only_from_a_release_to_an_acquire_of_enough_scope() {
    let writes = ["st.ORDER.u32 [flag], 1", "red.ORDER.add.u32 [flag], 1"];
    let reads = ["ld.ORDER.u32 %v, [flag] until 1", "atom.ORDER.or.b32 %v, [flag], 0 until 1"];
    let writers = sides(&writes, "release", |write, fence| format!("{fence}; {write}"));
    let readers = sides(&reads, "acquire", |read, fence| format!("{read}; {fence}"));
    // Each side is tried against every seventh of the other, in turn.
    let pairs =
        iproduct!(writers.iter().enumerate(), readers.iter().enumerate()).filter(|((a, _), (b, _))| (a + b) % 7 == 0);
    let tests =
        iproduct!(pairs, [Placement::Workgroups, Placement::Warps]).map(|(((_, writer), (_, reader)), placement)| {
            let reaches =
                |scope: Option<&str>| scope.is_some_and(|scope| scope != "cta" || placement == Placement::Warps);
            let is_released = [Some(writer.scope), Some(reader.scope), writer.ordering].into_iter().all(reaches);
            let verdict = match (is_released, reaches(reader.ordering)) {
                (true, true) => "clean",
                (true, false) if reader.code.starts_with("atom") => "warning",
                _ => "race",
            };
            let threads = vec![format!("st.u32 [x], 7; {}", writer.code), format!("{}; ld.u32 %x, [x]", reader.code)];
            Litmus {
                name: format!("{} {}", threads.join(" | "), placement as u8),
                placement,
                threads,
                verdict: verdict.into(),
            }
        });
    judge(&tests.collect_vec());
}
