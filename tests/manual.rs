//! Every Rhai example in the README and the docs runs as its page says, and every link leads somewhere.

use crate::common::{Project, ROOT, Report, holds, toolkit, with_python_packages};
use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let files = walkdir::WalkDir::new(Path::new(ROOT).join("docs")).into_iter().map(|file| file.unwrap().into_path());
    let pages =
        files.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([Path::new(ROOT).join("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn every_rhai_example_passes() {
    let (root, project) = (Path::new(ROOT), Project::new(&[]));
    // An example can name the kernels as a suite in `scripts/` would, or as one in the root.
    fs::create_dir(project.path("scripts")).unwrap();
    ["kernels", "scripts/kernels"]
        .into_iter()
        .for_each(|link| symlink(root.join("kernels"), project.path(link)).unwrap());
    let mut examples = 0;
    // The first needs a back end, whose tests run it. The others are followed step by step below.
    for (page, text) in
        pages().filter(|(page, _)| !["vyre.md", "README.md", "tutorial.md"].iter().any(|it| page.ends_with(it)))
    {
        for (index, block) in text.split("```rhai\n").skip(1).enumerate() {
            project.write(
                &format!("scripts/{}-{index}.rhai", page.file_stem().unwrap().display()),
                block.split("```").next().unwrap(),
            );
            examples += 1;
        }
    }
    let report = Report::of(with_python_packages(project.command()).args([
        "run",
        "--paths",
        "emulator",
        "--allow-exec",
        "--strict",
    ]))
    .exits(0);
    let files: std::collections::HashSet<_> =
        report.all("test").into_iter().filter(|test| test["status"] == "passed").map(|test| &test["file"]).collect();
    assert_eq!(files.len(), examples);
}

/// Does what a reader would: saves each file, adds each line of a `diff`, runs each `sh` block, and looks for the `text`
/// after it. A command may fail only if that text shows a finding or a survivor.
fn follow(page: &str, folder: &str) -> Project {
    let (project, mut last) = (Project::new(&[]), None);
    for (language, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let name = format!("{folder}/{}", block.lines().next().unwrap().rsplit(' ').next().unwrap());
        match (language, &Vec::from_iter(block.lines())[..]) {
            ("cuda" | "rhai", _) => project.write(&name, block),
            ("diff", [_, old, new]) => {
                project.write(&name, project.read(&name).replace(&old[1..], &format!("{}\n{}", &old[1..], &new[1..])))
            }
            ("sh", _) => {
                let mut shell = project.shell(&format!("if [ -d {folder} ]; then cd {folder}; fi\n{block}"));
                assert!(
                    last.replace(shell.env("CUDA_HOME", toolkit()).output().unwrap())
                        .is_none_or(|it| it.status.success())
                );
            }
            ("text", _) => {
                let output = last.take().unwrap();
                holds(&String::from_utf8_lossy(&output.stdout), &[block.trim_end()]);
                assert_eq!(output.status.success(), !block.contains('×') && !block.starts_with("survived"), "{block}");
            }
            _ => assert_eq!(language, "console", "only installing is left out"),
        }
    }
    project
}

#[test]
fn the_tutorial_goes_as_it_says() {
    follow(include_str!("../docs/guides/tutorial.md"), "demo");
}

#[test]
fn the_readmes_failure_is_real_and_its_matrix_notices_a_lost_sign() {
    let project = follow(include_str!("../README.md"), ".");
    holds(&project.exits(0, "run scripts/binary.rhai --strict"), &["15 passed"]);
    let faulty = project.read("scripts/binary.rhai").replace("elementwise(c.op", "elementwise(|a, b| abs(a * b)");
    project.write("scripts/binary.rhai", faulty);
    holds(&project.exits(1, "run scripts/binary.rhai --filter op=mul"), &["0 passed, 3 failed"]);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (page, text) in pages() {
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|it| !it.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target =
                fs::read(if file.is_empty() { page.clone() } else { page.with_file_name(file) }).unwrap_or_default();
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_heading =
                String::from_utf8_lossy(&target).lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(!target.is_empty() && (heading.is_empty() || has_heading), "{link} in {}", page.display());
        }
    }
}

#[test]
fn the_instruction_that_the_architecture_adds_is_in_just_the_two_lines_that_it_shows() {
    let files = walkdir::WalkDir::new(Path::new(ROOT).join("src")).into_iter().map(Result::unwrap);
    let text: String = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| line.to_lowercase().contains("bmsk")));
    assert_eq!(lines.len(), 2, "{lines:#?}");
    assert!(lines.iter().all(|line| include_str!("../docs/internals/architecture.md").contains(line)), "{lines:#?}");
}
