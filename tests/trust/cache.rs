//! Whatever happens to the cache costs time, and never a verdict.

use crate::common::{Project, Report};
use std::{fs, path::PathBuf, process::Command};

const SUITE: &str = r#"matrix("m", #{ k: 1..5 }, |c| check(elementwise(|a| a * c.k, [iota(U32, 8)])));"#;

fn command(project: &Project) -> Command {
    let mut command = project.command();
    command.args(["run", "--paths", "emulator-nvrtc"]).env("VYRE_SCRIPT_CACHE", project.path("cache"));
    command
}

fn entries(project: &Project) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(project.path("cache")).unwrap().map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn a_damaged_file_is_made_again() {
    let project = Project::of(SUITE);
    Report::of(&mut command(&project)).exits(0);
    let sound = entries(&project);
    let damages: [&dyn Fn(usize) -> Vec<u8>; 4] = [
        &|_| Vec::new(),
        &|index| sound[index].1[..sound[index].1.len() / 2].to_vec(),
        &|index| sound[index].1.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == 40)).collect(),
        // Sound contents under another's name.
        &|index| {
            sound
                .iter()
                .cycle()
                .skip(index + 1)
                .find(|(path, _)| path.extension() == sound[index].0.extension())
                .unwrap()
                .1
                .clone()
        },
    ];
    for (damage, extension) in damages.into_iter().flat_map(|damage| [(damage, "entry"), (damage, "code")]) {
        for (index, (path, _)) in
            sound.iter().enumerate().filter(|(_, (path, _))| path.extension().unwrap() == extension)
        {
            fs::write(path, damage(index)).unwrap();
        }
        Report::of(&mut command(&project)).exits(0);
        assert_eq!(entries(&project), sound);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_done_without() {
    let project = Project::new(&[
        ("scripts/a.rhai", SUITE),
        ("scripts/b.rhai", r#"test("header", || assert(lint("k.cu", #{ compiler: "nvrtc" }).valid));"#),
        ("scripts/k.cu", "#include <cstdint>\n__global__ void k(std::uint32_t *y) { *y = 1; }"),
        ("cache", "a file"),
    ]);
    Report::of(command(&project).env("TMPDIR", project.path(""))).exits(0);
}

#[test]
fn a_full_disk_leaves_no_half_file() {
    let project =
        Project::of(&format!("{SUITE} test(\"save\", || {{ save(iota(U32, 9000), \"t.npy\"); assert(true); }});"));
    project.write("scripts/t.npy", "earlier");
    let (ours, mut shell) = (command(&project), Command::new("sh"));
    shell.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" \"$@\""]).arg(ours.get_program()).args(ours.get_args());
    shell.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(project.path(""));
    assert_eq!(Report::of(&mut shell).names("failed"), ["save"]);
    assert_eq!(fs::read(project.path("scripts/t.npy")).unwrap(), b"earlier");
    assert!(entries(&project).iter().all(|(path, _)| path.extension().unwrap() == "json"));
}

#[test]
fn runs_can_share_it() {
    let project = Project::of(SUITE);
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| Report::of(&mut command(&project)).exits(0))));
}

#[test]
fn it_stays_within_its_limit_and_spares_other_files() {
    let project = Project::new(&[("scripts/a.rhai", &SUITE.replace("1..5", "1..20")), ("cache/notes.txt", "mine")]);
    Report::of(command(&project).args(["--limit", "cache=64KiB"])).exits(0);
    assert!((2..=17).contains(&entries(&project).len()) && project.path("cache/notes.txt").exists());
}
