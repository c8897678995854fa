//! No answer of a back end, however spoiled, may cause a panic, a crash or a wait past the time limit.

use super::with_toy;
use crate::common::{Report, fuzz_setting};

/// It changes one part of an answer: a value, a key, or a word of the PTX.
const SPOIL: &str = r#"
import os, random
WILD = [None, True, -1, 0, 3, 2**31, 2**63, 2**64, 1e308, "", "é", "AAAA", "u32", "add", "a", [], [[]], {}, {"param": 9},
        {"data": "AAAA"}, ["reference", "ptx"], ["div", "a", "b"], ["mul", ["neg"], 1e99], {"outputs": ["AA=="]}]

def spoil(value):
    if isinstance(value, str) and " " in value:
        words = value.split(" ")
        words[random.randrange(len(words))] = random.choice([*words, str(random.choice(WILD))])
        return " ".join(words)
    if not isinstance(value, (dict, list)) or not value or random.random() < 0.1:
        return random.choice(WILD)
    key, value = random.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
    value[key] = spoil(value[key])
    return value

def spoiled(line):
    random.seed(os.environ["SEED"] + line)
    reply = answer(json.loads(line))
    if "hello" in reply:
        reply["hello"]["rules"] = [{"name": "r", "kind": "definition", "op": "add", "types": ["u32"], "gives": ["sub", "a", ["neg", "b"]]},
                                   {"name": "s", "kind": "accuracy", "ops": ["sin"], "ulp": 2}]
        return spoil(reply) if os.environ["PART"] == "hello" else reply
    reply["ptx"] |= {"shared_bytes": 0, "cooperative": False}
    return spoil(reply) if os.environ["PART"] == "ptx" else reply

for line in sys.stdin:"#;

#[test]
#[ignore = "slow"]
fn slow_spoiled_answers_end_in_a_verdict() {
    let suite = r#"matrix("m", #{ n: 1..200 }, |c| check(elementwise(|a| a + c.n, [iota(U32, 9)])));"#;
    let project = with_toy(
        suite,
        &[("\nfor line in sys.stdin:", SPOIL), ("dumps(answer(json.loads(line)))", "dumps(spoiled(line))")],
    );
    let (first, count) = (fuzz_setting("FUZZ_SEED", 1), fuzz_setting("FUZZ_COUNT", 20));
    for seed in first..first + count {
        let (part, choice) = if seed % 20 == 1 { ("ptx", "m") } else { ("hello", "n=1]") };
        let line =
            format!("ulimit -d 2000000 -t 60; vyre-script run --backend ./toy --timeout 2 --filter {choice} --json -");
        let report = Report::of_whole(project.shell(&line).env("SEED", seed.to_string()).env("PART", part));
        let is_sound = !["has a bug", "panicked", "out of memory"].iter().any(|words| report.text.contains(words));
        assert!(report.code <= 2 && is_sound, "with FUZZ_SEED={seed}: {}", report.text);
        assert!(part == "hello" || report.all("test").len() == 199 && report.names("failed").len() > 100);
    }
}
