//! `emit`: runs the tests on the reference, to learn which kernels they launch, and prints those.

use super::{
    error::{CliResult, usage},
    options::TestSelection,
};
use crate::{
    base::write_whole,
    check::Path,
    finding::Finding,
    report::Reporter,
    runner::{self, Event, Exit, Listing, Mode, TestResult},
    script::NOTHING_CHECKED,
};
use std::{
    collections::HashSet,
    io::{self, Write},
    path::PathBuf,
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    Ir,
    Ptx,
    Cuda,
}

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    selection: TestSelection,
    /// Which forms to print
    #[arg(long = "as", value_name = "A,B", value_delimiter = ',', default_value = "ir,ptx,cuda")]
    forms: Vec<Form>,
    /// Write a file for each distinct kernel and form here, and print its name
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub(super) fn emit(options: &Options) -> CliResult {
    if options.selection.execution.json.is_some() {
        return usage("`emit` writes no JSON", "use `--out FOLDER` to get files");
    }
    let plan = runner::Plan { jobs: 1, ..options.selection.plan(Mode::Emit, Some(vec![Path::Reference])) };
    let (mut seen, mut reporter) = (HashSet::new(), Reporter::new(Box::new(anstream::stderr())));
    let mut has_mistake = false;
    let (summary, _) =
        runner::run(&plan, &Vec::from_iter(runner::discover(&options.selection.roots)?), &mut |event| match event {
            Event::Test(result) => {
                let mut fresh =
                    result.listings.iter().filter(|listing| seen.insert(blake3::hash(listing.ptx.as_bytes())));
                fresh.try_for_each(|listing| print(options, result, listing))?;
                // On the reference alone nothing is compared, which is no mistake here.
                let is_mistake =
                    |finding: &Finding| finding.kind().is_mistake() && finding.to_string() != NOTHING_CHECKED;
                if result.findings().iter().any(is_mistake) {
                    has_mistake = true;
                    reporter.report(event)?;
                }
                Ok(())
            }
            Event::NotLoaded { .. } => reporter.report(event),
            _ => Ok(()),
        })?;
    reporter.print_failures()?;
    if seen.is_empty() {
        return usage("no chosen test launches a kernel", "check the paths and `--filter`");
    }
    Ok(match (summary.not_loaded, has_mistake) {
        (1.., _) => Exit::NothingToTrust,
        (0, true) => Exit::Failed,
        (0, false) => Exit::Passed,
    })
}

fn print(options: &Options, test: &TestResult, listing: &Listing) -> io::Result<()> {
    for form in &options.forms {
        let (text, title, extension) = match form {
            Form::Ir => (&listing.ir, "IR", "ir"),
            Form::Ptx => (&listing.ptx, "PTX", "ptx"),
            Form::Cuda => (&listing.cuda, "CUDA C++", "cu"),
        };
        if text.is_empty() {
            continue;
        }
        let Some(folder) = &options.out else {
            writeln!(io::stdout(), "// {title} for {:?}\n{text}", test.name)?;
            continue;
        };
        let stem: String =
            test.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(80).collect();
        let path = folder.join(format!("{stem}-{:.8}.{extension}", blake3::hash(listing.ptx.as_bytes()).to_hex()));
        write_whole(&path, text.as_bytes())?;
        writeln!(io::stdout(), "{}", path.display())?;
    }
    Ok(())
}
