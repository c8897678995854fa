//! `released/` holds one file of each format as version 1 wrote it. They are never written again.

use super::{holds, printed};
use crate::common::{Project, ROOT};

#[test]
fn what_users_stored_with_the_first_release_still_opens() {
    let project = Project::new(&[(
        "saved.rhai",
        r#"matrix("saved", #{ format: ["npy", "safetensors", "csv"] }, |c| {
            assert_eq(load(`saved.${c.format}`, #{ type: BF16 }), tensor(BF16, [0.0, 1.5, -2.0]));
        });
        test("bits", || assert_eq(load("saved.npy"), tensor(U16, [0, 0x3fc0, 0xc000])));"#,
    )]);
    printed(project.shell(r#"cp -r "$ROOT"/tests/workflow/released/* ."#).env("ROOT", ROOT), 0);
    holds(&project.exits(0, "run saved.rhai"), &["4 passed"]);
    holds(&project.exits(1, "run shrunk.rhai"), &["mismatch"]);
    holds(&project.exits(0, "run --paths emulator --golden golden.jsonl"), &["outputs: 2"]);
    holds(&project.exits(0, "merge 1.json 2.json --html page.html"), &["2 passed"]);
}
