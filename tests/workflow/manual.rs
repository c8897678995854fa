//! `docs`, and the examples in the pages about the command line.

use super::{holds, printed};
use crate::common::{Project, ROOT};

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_reference_page_is_what_the_bindings_say() {
    let made = Project::new(&[]).exits(0, "docs --markdown");
    let unexplained: Vec<&str> = made.lines().filter(|line| line.ends_with("|  |")).collect();
    assert!(unexplained.is_empty(), "these need `api.about(…)` before them, or a `///` comment: {unexplained:#?}");
    assert!(made == page("reference/functions"), "run `cargo run -- docs --markdown > docs/reference/functions.md`");
}

#[test]
fn docs_explains_each_kind_of_name() {
    let project = Project::new(&[]);
    for (name, part) in [
        ("check", "`unordered`"),
        ("tan", "within 4 ULP"),
        ("%", "rem(a, b)"),
        ("rotl", "rotate_left(a, b)"),
        ("corpus::arith_f32", "(shape, salt)"),
        ("edges", "corpus::edges(TYPE)"),
        ("std/ml::softmax", "each row"),
        ("std/types", "types::FLOATS"),
        ("dispatch", "dispatch(resident"),
    ] {
        holds(&project.exits(0, &format!("docs {name}")), &[part]);
    }
    holds(&project.exits(2, "docs tabluate"), &["Fix: try tabulate"]);
    holds(&project.exits(0, "docs"), &["std/graph", "atomic_add"]);
}

#[test]
fn definition_files_declare_each_arity_and_are_not_taken_for_suites() {
    let project = Project::of(r#"test("t", || assert(true));"#);
    (0..2).for_each(|_| _ = project.exits(0, "docs --definitions scripts/editor"));
    let own = project.read("scripts/editor/vyre-script.d.rhai");
    holds(
        &own,
        &[
            "module static;",
            "fn check(run: ?) -> Map;",
            "fn check(run: ?, options: Map) -> Map;",
            "fn kernel(name: String, closure3: FnPtr)",
            "const F32: Type;",
        ],
    );
    holds(&project.read("scripts/editor/std-ml.d.rhai"), &["module \"std/ml\";", "fn softmax(x: ?, columns: ?)"]);
    project.exits(0, "run");
    project.write("scripts/editor/corpus.d.rhai", "mine");
    holds(&project.exits(2, "docs --definitions scripts/editor"), &["exists"]);
}

#[test]
fn the_examples_in_the_pages_run_in_a_starter_project() {
    for name in ["reference/command-line", "reference/reports", "guides/golden", "guides/ci"] {
        let (project, page) = (Project::new(&[]), page(name));
        project.exits(0, "init");
        blocks(&page, "toml").iter().for_each(|settings| project.write("vyre-script.toml", settings));
        let script = blocks(&page, "sh").concat();
        holds(&printed(&mut project.shell(&script), 0), &[" passed, 0 failed"]);
    }
}

#[test]
fn the_embedding_page_shows_the_example() {
    assert!(include_str!("../../examples/embedding/main.rs").ends_with(blocks(&page("guides/embedding"), "rust")[0]));
}

/// With less work than the pages ask for.
#[test]
fn the_probing_commands_run_as_their_pages_show() {
    let project = Project::new(&[]);
    project.exits(0, "init");
    let example = |name| blocks(&page(&format!("guides/{name}")), "sh").concat();
    let show = |script: String| printed(&mut project.shell(&script), 0);
    holds(&show(example("coverage")), &["typed operations"]);
    holds(&show(example("fuzz").replace("10000", "5")), &["5 of 5 programs"]);
    project.write("scripts/scale.rhai", blocks(&page("guides/sweep"), "rhai")[0]);
    holds(&show(example("sweep").replace("vyre-script sweep", "vyre-script sweep --sample 500")), &["a sample of"]);
    project.write("vyre-script.toml", blocks(&page("guides/mutate"), "toml")[0]);
    holds(&show(example("mutate").replace("scripts/", "scripts/scale.rhai")), &["killed"]);
    let faulty = "check(elementwise(|x| x | 1, [iota(U32, 9)]), #{ expect: #{ out: iota(U32, 9) } })";
    project.write("scripts/hash.rhai", format!("test(\"hash\", || {faulty});"));
    show(example("shrink"));
    holds(&(project.read("scripts/hash_bug.rhai") + &project.read("bug.cu")), &["check(", "int main("]);
}
