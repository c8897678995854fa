//! The embedding API. This binary is also the host under test: it starts itself with `HOST` set.

#[expect(dead_code, reason = "only the toolkit is needed here")]
mod common;
#[path = "../examples/embedding/main.rs"]
mod example;

use libtest_mimic::{Arguments, Trial};
use std::{
    env, fs,
    process::{Command, ExitCode},
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};
use vyre_script::{Harness, Value};

const SUITE: &str = include_str!("../examples/embedding/suites/roots.rhai");

fn main() -> ExitCode {
    let harness = || Harness::new("examples/embedding/suites");
    match env::var("HOST").as_deref() {
        Ok("example") => example::main(),
        Ok("echo") => harness().function("echo(x)", "Gives it back.", |args| Ok(args[0].clone())).main(),
        Ok("panic") => harness().options(["--jobs", "1"]).function("boom()", "", |_| panic!("no luck")).main(),
        Ok("nvrtc") => harness().options(["--paths", "emulator-nvrtc"]).main(),
        Ok("clash") => harness().function("check(x)", "", |_| Ok(Value::Nothing)).main(),
        Ok("later") => harness().function("empty(x)", "Whether it is `()`.", is_nothing).main(),
        Ok("count") => count_calls(harness()),
        Ok("option") => harness().options(["--timeout", "0"]).main(),
        _ => libtest_mimic::run(&Arguments::from_args(), trials()).exit_code(),
    }
}

/// The function's state must be this process's own, whatever becomes of the process that runs the scripts.
fn count_calls(harness: Harness) -> ExitCode {
    static CALLS: AtomicI64 = AtomicI64::new(0);
    let exit = harness
        .options(["--jobs", "1"])
        .function("count()", "", |_| Ok(Value::Int(CALLS.fetch_add(1, Relaxed))))
        .main();
    println!("the host counted {}", CALLS.load(Relaxed));
    exit
}

fn is_nothing(args: &[Value]) -> Result<Value, String> {
    Ok(Value::Bool(args[0] == Value::Nothing))
}

/// A name, the host, its suite and arguments, and then its exit code and a part of what it prints.
type Case<'a> = (&'static str, &'static str, &'a str, &'static [&'static str], i32, &'static str);

fn trials() -> Vec<Trial> {
    let wrong = SUITE.replace("u32(sqrt(f64(x)))", "x");
    let skips = format!(r#"{SUITE} test("later", || skip("not yet"));"#);
    let echoes = r#"test("t", || for x in [(), true, -1, 0.5, "é", [1, [2]], tensor(I16, [-2]), tensor(F64, [0.1])] { assert_eq(echo(x), x) });"#;
    let panics = r#"matrix("t", #{ n: [1, 2, 3] }, |c| { try { if c.n == 2 { boom() } } catch {} assert(true) });"#;
    let counts = r#"test("a", || assert_eq(count(), 0)); test("b", || assert_eq(count(), 1));"#;
    let overflows = r#"test("a", || { let f = || 1; for i in 0..3000000 { let g = f; f = || g.call(); } });
        test("b", || assert_eq(count(), 0));"#;
    let cases: &[Case] = &[
        ("a_function_runs_in_the_host", "count", counts, &[], 0, "the host counted 2"),
        ("a_crash_fails_one_test", "count", overflows, &[], 1, "FAILED. 1 passed; 1 failed"),
        ("a_panic_fails_one_test_even_inside_try", "panic", panics, &[], 1, "FAILED. 2 passed; 1 failed"),
        ("a_panic_is_blamed_on_its_function", "panic", panics, &[], 1, "the Rust function `boom()` panicked: no luck"),
        ("a_panic_is_shown_at_its_call", "panic", panics, &[], 1, "a.rhai:1:58"),
        ("a_panic_at_the_top_level_fails_the_file", "panic", "boom();", &[], 2, "does not load"),
        ("each_case_is_a_test", "example", SUITE, &[], 0, "ok. 3 passed"),
        ("a_wrong_kernel_fails", "example", &wrong, &[], 1, "FAILED. 0 passed; 3 failed"),
        (
            "a_filter_chooses_cases",
            "example",
            SUITE,
            &["n=127"],
            0,
            "1 passed; 0 failed; 0 ignored; 0 measured; 2 filtered",
        ),
        ("listing_runs_nothing", "example", &wrong, &["--list"], 0, "suites/a.rhai::integer root[n=1]: test"),
        ("a_skip_is_ignored", "example", &skips, &["later"], 0, "0 passed; 0 failed; 1 ignored"),
        ("skips_alone_prove_nothing", "example", r#"test("t", || skip("no"));"#, &[], 2, "No test ran"),
        ("no_filter_hides_a_broken_file", "example", "let = ;", &["absent"], 2, "does not load"),
        ("no_test_is_a_failure", "example", "", &[], 2, "No test ran"),
        ("an_error_is_shown_at_its_call", "example", "test(\"t\", ||\ninteger_roots(1));", &[], 1, "a.rhai:2:1"),
        (
            "the_command_has_the_function",
            "example",
            SUITE,
            &["vyre-script", "docs", "integer_roots"],
            0,
            "rounded down",
        ),
        (
            "the_host_serves_as_the_compiler",
            "nvrtc",
            r#"test("t", || check(elementwise("abs", [iota(U32, 4)])));"#,
            &[],
            0,
            "compared on emulator-nvrtc",
        ),
        ("values_survive_the_round_trip", "echo", echoes, &[], 0, "ok. 1 passed"),
        ("a_half_tensor_is_refused", "echo", r#"test("t", || echo(zeros(F16, 1)));"#, &[], 1, "t.cast(F32)"),
        ("a_name_cannot_be_taken_over", "clash", SUITE, &[], 2, "`check(x)` cannot be added"),
        ("a_later_built_in_yields", "later", r#"test("t", || assert(empty(()) && !empty(1)));"#, &[], 0, "1 passed"),
        ("a_bad_option_is_refused", "option", SUITE, &[], 2, "above 0"),
    ];
    let trial = |&(name, host, suite, args, code, part): &Case| {
        let suite = suite.to_owned();
        Trial::test(name, move || {
            let folder = tempfile::tempdir()?;
            fs::create_dir_all(folder.path().join("examples/embedding/suites"))?;
            fs::write(folder.path().join("examples/embedding/suites/a.rhai"), suite)?;
            let mut command = Command::new(env::current_exe()?);
            let output = command
                .current_dir(&folder)
                .env("HOST", host)
                .env("VYRE_SCRIPT_NVRTC", common::toolkit())
                .env("VYRE_SCRIPT_CACHE", folder.path())
                .args(args)
                .output()?;
            let text = String::from_utf8([output.stdout, output.stderr].concat())?;
            if output.status.code() == Some(code) && text.contains(part) { Ok(()) } else { Err(text.into()) }
        })
    };
    cases.iter().map(trial).collect()
}
