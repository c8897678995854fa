//! What surrounds a run: setting up, reports, shards, golden results and the manual.

mod golden;
mod manual;
mod reports;
mod setup;
mod shards;
mod terminal;

use crate::common::{Project, holds, printed};
use std::{path::Path, process::Command};

/// `out` is 8 rows of `n`, and wrong in the columns from 32 on.
const BAD_TAIL: &str = r#"
matrix("tail", #{ n: [16, 32, 40], type: [U32, F32] }, |c| {
    let want = tabulate(c.type, 8 * c.n, |i| if i % c.n < 32 { 1 } else { 2 });
    let run = elementwise("abs", [full(c.type, 8 * c.n, 1)]);
    check(run, #{ expect: #{ out: want }, shape: [8, c.n], paths: ["emulator"] });
});
"#;

impl Project {
    /// Runs a command, whose words are split as a shell's are, and gives all that it printed.
    #[track_caller]
    fn exits(&self, code: i32, words: &str) -> String {
        printed(self.command().args(shlex::split(words).unwrap()), code)
    }

    /// A strict shell in the project, with the binary on its path.
    fn shell(&self, script: &str) -> Command {
        let (ours, mut shell) = (self.command(), Command::new("bash"));
        let folder = Path::new(ours.get_program()).parent().unwrap();
        let path = format!("{}:{}:{}", self.path("bin").display(), folder.display(), std::env::var("PATH").unwrap());
        shell.args(["-euc", script]).current_dir(self.path("")).env("PATH", path);
        shell.envs(ours.get_envs().map(|(name, value)| (name, value.unwrap())));
        shell
    }
}
