//! A back end is judged by the rules that it declares, and by no others.

use super::{WRONG_SUB, run, with_toy};
use crate::common::holds;

const PATHS: &str = r#""paths": ["ptx"]"#;
/// Its `sub` stops at 0.
const SATURATES: (&str, &str) = (
    "    if op == \"gid\":",
    "    if op == 'sub':\n        return f'max.u32 %a, {args[0]}, {args[1]}; sub.u32 {to}, %a, {args[1]};'\n    if op == \"gid\":",
);
const DECLARED: (&str, &str) = (
    PATHS,
    r#""paths": ["ptx"], "rules": [{"name": "n", "kind": "definition", "op": "sub", "types": ["u32"],
       "gives": ["select", ["lt", "a", "b"], 0, ["sub", "a", "b"]]}]"#,
);
const SUITE: &str = r#"
    fn less() { elementwise("sub", [tensor(U32, [5, 1]), tensor(U32, [2, 2])]) }
    test("plain", || check(less()));
    test("ours", || check(less(), #{ expect: #{ out: [3, 0xffffffff] } }));
    test("theirs", || check(less(), #{ expect: #{ out: [3, 0] }, paths: ["toy"] }));
    test("wrong beside", || check(less(), #{ expect: #{ out: [4, 0xffffffff] }, paths: ["toy"] }));
    test("wrong there", || check(less(), #{ expect: #{ out: [3, 9] }, paths: ["toy"] }));"#;

#[test]
fn a_declared_definition_is_followed_and_excuses_nothing_else() {
    let report = run(&with_toy(SUITE, &[SATURATES, DECLARED]), "run").exits(1);
    assert_eq!(report.names("passed"), ["ours", "plain", "theirs"]);
    holds(&report.text, &["in 1 lanes of `out`, the back end's rules take the place of `expect`"]);
    for changes in [&[SATURATES][..], &[DECLARED], &[WRONG_SUB, DECLARED]] {
        assert_eq!(run(&with_toy(SUITE, changes), "run").exits(1).summary()["passed"], 0);
    }
}

#[test]
fn robust_access_must_be_kept_and_is_no_excuse_for_our_own_paths() {
    let suite = r#"test("t", || check(launch(kernel("k", #{ workgroup: 4 }, || { let y = output("y", U32, 2); y[gid()] = 1; }))));"#;
    let declared = (PATHS, r#""paths": ["ptx"], "rules": [{"name": "n", "kind": "robust-access"}]"#);
    let guarded = ("{address} st.u32", "{address} setp.lt.u32 %go, {args[0]}, 2; @%go st.u32");
    run(&with_toy(suite, &[declared, guarded]), "run --paths toy").exits(0);
    for (changes, paths, file) in [
        (&[declared][..], "toy", "toy.ptx"),
        (&[guarded], "toy", "scripts/a.rhai"),
        (&[declared, guarded], "toy,emulator", "scripts/a.rhai"),
    ] {
        let report = run(&with_toy(suite, changes), &format!("run --paths {paths}")).exits(1);
        assert!(report.finding()["kind"] == "out-of-bounds" && report.finding()["file"] == file, "{}", report.text);
    }
}

#[test]
fn a_rule_that_makes_no_sense_is_the_back_ends_fault() {
    for gives in [r#""c""#, r#"["sub", "a"]"#, r#"["lt", "a", "b"]"#, "[]", "-1", r#"["select", "a", "a", "b"]"#] {
        let rule = DECLARED.1.replace(r#"["select", ["lt", "a", "b"], 0, ["sub", "a", "b"]]"#, gives);
        let report = run(&with_toy(SUITE, &[(PATHS, &rule)]), "run --filter plain").exits(1);
        assert!(report.finding()["kind"] == "backend" && report.text.contains("makes no sense"), "{}", report.text);
    }
}
