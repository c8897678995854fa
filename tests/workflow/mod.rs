//! What surrounds a run: setting up, reports, shards, golden results and the manual.

mod golden;
mod manual;
mod released;
mod reports;
mod setup;
mod shards;
mod terminal;

use crate::common::{holds, printed};

/// `out` is 8 rows of `n`, and wrong in the columns from 32 on.
const BAD_TAIL: &str = r#"
matrix("tail", #{ n: [16, 32, 40], type: [U32, F32] }, |c| {
    let want = tabulate(c.type, 8 * c.n, |i| if i % c.n < 32 { 1 } else { 2 });
    let run = elementwise("abs", [full(c.type, 8 * c.n, 1)]);
    check(run, #{ expect: #{ out: want }, shape: [8, c.n], paths: ["emulator"] });
});
"#;
