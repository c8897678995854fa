//! A back end that answers with outputs, and has a program of its own.

use super::{install_text, run};
use crate::common::{Project, holds};

/// Whatever it is given, it copies the first buffer to the second.
const COPIER: &str = r#"#!/usr/bin/env python3
import base64, json, sys
for line in sys.stdin:
    request = json.loads(line)
    if "hello" in request:
        answer = {"hello": {"protocol": 1, "name": "copier", "paths": ["reference"]}}
    elif "describe" in request:
        params = [{"name": "x", "role": "input", "type": "u32"}, {"name": "y", "role": "output", "type": "u32", "len": 2}]
        answer = {"signature": {"workgroup": [1, 1, 1], "params": params}}
    else:
        buffers = [base64.b64decode(it) for it in request["run"]["buffers"]]
        buffers[1] = buffers[0]
        pieces = [buffers[it["buffer"]][it["offset"]:][:it["bytes"]] for it in request["run"]["reads"]]
        answer = {"outputs": [base64.b64encode(it).decode() for it in pieces]}
    print(json.dumps(answer), flush=True)
"#;
const COPY: &str = r#"test("t", || for n in [3, 5] { check(elementwise(|x| x, [iota(U32, n)]), #{ ranges: #{ out: [[4, 8], [0, 8]] } }); });"#;

fn with_copier(suite: &str, changes: &[(&str, &str)]) -> Project {
    let project = Project::of(suite);
    install_text(&project, COPIER, changes);
    project
}

#[test]
fn its_outputs_must_be_right_and_whole_and_leave_the_inputs_alone() {
    run(&with_copier(COPY, &[]), "run").exits(0);
    for (change, says) in [
        (("buffers[1] = buffers[0]", "pass"), "between copier-reference and reference"),
        (("buffers[1] = buffers[0]", "buffers = buffers[::-1]"), "it has changed `a`, which is an input"),
        (("it[\"bytes\"]]", "4]"), "its outputs have [4, 4, 4] bytes, and the reads ask for [12, 8, 8]"),
        (
            ("print(json.dumps(answer),", "print(end=(json.dumps(answer) + '\\n') * (1 + ('run' in request)),"),
            "more than one line",
        ),
    ] {
        holds(run(&with_copier(COPY, &[change]), "run").exits(1).finding()["message"].as_str().unwrap(), &[says]);
    }
}

#[test]
fn its_own_program_needs_an_answer_from_elsewhere() {
    let suite = r#"
        fn copy() { launch(backend_kernel("copy"), #{ x: [4, 5] }) }
        test("stated", || check(copy(), #{ expect: #{ y: [4, 5] } }));
        test("wrong", || check(copy(), #{ expect: #{ y: [4, 4] } }));
        test("alone", || { check(copy()); assert(true); });"#;
    let report = run(&with_copier(suite, &[]), "run --strict").exits(1);
    assert_eq!(report.names("failed"), ["alone", "wrong"]);
    holds(&report.text, &["uncompared"]);
}

#[test]
fn one_with_only_a_gpus_paths_passes_nothing_without_a_gpu() {
    let project = with_copier(COPY, &[("[\"reference\"]", "[\"direct\"]")]);
    for words in ["run", "fuzz --count 2", "sweep not --type u32 --sample 9"] {
        let mut command = project.command();
        command.args(words.split(' ')).args(["--backend", "./toy"]).env("CUDA_VISIBLE_DEVICES", "");
        holds(&crate::common::printed(&mut command, 2), &["lacks a path that needs no GPU"]);
    }
}
