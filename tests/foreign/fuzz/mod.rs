//! No PTX, however spoiled, may make the parser, the lint or the emulator panic or outlast its time limit.
//!
//! `FUZZ_SEED` picks other mutants, and `FUZZ_SECONDS` keeps going for that long. The last batch stays under `target/`.

mod mutate;
mod seeds;

use crate::common::{fuzz_setting, kept, vyre_script};
use mutate::Mutator;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

const BATCH: usize = 500;
const TIME_LIMIT: &str = "1";
/// Far above the limit, so that a busy machine is not taken for a hang.
const HANG: Duration = Duration::from_secs(30);
/// The finding for a file that the parser or the lint refuses.
const REFUSED: &str = "invalid-ptx";

/// A spoiled copy of `seed`, and a test that launches one of its kernels with a buffer for each 64-bit parameter.
fn mutant(name: usize, seed: &[String], mutator: &mut Mutator) -> (String, String) {
    let entries = Vec::from_iter((0..seed.len()).filter(|&line| seed[line].contains(".entry ")));
    let &start = mutator.pick(&entries).unwrap();
    let kernel = start..entries.iter().copied().find(|&line| line > start).unwrap_or(seed.len());
    let text = seed[kernel.clone()].join(" ");
    let (entry, rest) = text.split_once(".entry ").unwrap().1.split_once('(').unwrap();
    let (mut declared, mut given) = (String::new(), String::new());
    for (index, param) in rest.split_once(')').unwrap().0.split(".param").skip(1).enumerate() {
        let is_pointer = param.contains("64 ");
        declared += &if is_pointer {
            format!(r#"inout("p{index}", U32, 8192);"#)
        } else {
            format!(r#"param("p{index}", U32);"#)
        };
        given += &format!("p{index}: {},", if is_pointer { "filling" } else { "48" });
    }
    let required = rest.split_once(".reqntid ").and_then(|(_, rest)| rest.split([' ', ',']).next()?.parse().ok());
    let threads = required.unwrap_or([32, 40, 64, 128][mutator.below(4)]);
    let (mut lines, mut changes) = (seed.to_vec(), 1 + mutator.below(4));
    let is_gentle = mutator.below(3) > 0;
    while changes > 0 {
        changes -= usize::from(mutator.change(&mut lines, &kernel, is_gentle).is_some());
    }
    let test = format!(
        r#"test("{name}", || {{
            let filling = {};
            let k = ptx("{name}.ptx", "{entry}", #{{ workgroup: {threads} }}, || {{ {declared} }});
            dispatch(launch(k, #{{ {given} }}, #{{ grid: {}, shared_bytes: 16384 }}), "emulator");
            assert(lint(k).valid);
        }});
        "#,
        ["zeros(U32, 8192)", "random(U32, 8192, 0, 100)"][mutator.below(2)],
        1 + mutator.below(3),
    );
    (lines.join("\n"), test)
}

/// How each mutant of one batch ended.
fn run_batch(seeds: &[Vec<String>], seed: u64) -> Vec<String> {
    let (folder, mut mutator) = (kept("fuzz"), Mutator(seed));
    fs::create_dir_all(&folder).unwrap();
    // A file is drawn as often as it has kernels.
    let weighted =
        seeds.iter().flat_map(|lines| lines.iter().filter(|line| line.contains(".entry ")).map(move |_| lines));
    let weighted = Vec::from_iter(weighted);
    for name in 0..BATCH {
        let (ptx, test) = mutant(name, mutator.pick(&weighted).unwrap(), &mut mutator);
        fs::write(folder.join(format!("{name}.ptx")), ptx).unwrap();
        // A file each, as the time limit holds for loading one too.
        fs::write(folder.join(format!("{name:03}.rhai")), test).unwrap();
    }
    let [events, log] = ["events.json", "log.txt"].map(|name| folder.join(name));
    let (mut command, output) = (vyre_script(), fs::File::create(&log).unwrap());
    command.args(["run", "--jobs", "1", "--timeout", TIME_LIMIT, "--json"]).arg(&events).arg(&folder);
    let mut child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
    let (mut written, mut since) = (0, Instant::now());
    while child.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(50));
        let now = events.metadata().map_or(0, |file| file.len());
        if now != written {
            (written, since) = (now, Instant::now());
        } else if since.elapsed() > HANG {
            child.kill().unwrap();
        }
    }
    let (status, log) = (child.wait().unwrap(), fs::read_to_string(log).unwrap());
    let events = fs::read_to_string(events).unwrap();
    let tests = events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let ends = tests.filter(|event| event["event"] == "test").map(|test| test["findings"][0]["kind"].clone());
    let ends = Vec::from_iter(ends.map(|kind| kind.as_str().unwrap_or("no finding").to_owned()));
    assert!(ends.len() == BATCH, "with FUZZ_SEED={seed}, mutant {} hung or crashed: {status}", ends.len());
    let panics = Vec::from_iter(log.lines().filter(|line| line.contains("panicked") || line.contains("has a bug")));
    assert!(panics.is_empty(), "with FUZZ_SEED={seed}: {panics:#?}");
    ends
}

#[test]
#[ignore = "slow"]
fn slow_spoiled_ptx_ends_in_a_verdict() {
    let (seeds, started, mut ends) = (seeds::all(), Instant::now(), BTreeMap::<String, usize>::new());
    for seed in fuzz_setting("FUZZ_SEED", 1).. {
        run_batch(&seeds, seed).into_iter().for_each(|end| *ends.entry(end).or_default() += 1);
        println!("through seed {seed}: {ends:?}");
        if started.elapsed().as_secs() >= fuzz_setting("FUZZ_SECONDS", 0) {
            break;
        }
    }
    let count = |end: &str| ends.get(end).copied().unwrap_or(0);
    let all: usize = ends.values().sum();
    assert!(count(REFUSED) > all / 20, "few mutants tried the parser and the lint");
    assert!(count(REFUSED) + count("script") < all * 2 / 3, "few mutants reached the emulator");
}
