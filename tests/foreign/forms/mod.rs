//! Holds the emulator to a GPU on thousands of instruction forms.
//!
//! `recorded.txt` has an H200's answers: a digest for each exact form, and some lanes of each approximate one.
//! After a change to the forms, run the ignored test on a GPU with `RECORD_FORMS` naming that file.

mod kernel;
mod values;

use crate::common::{Report, kept, vyre_script};
use kernel::{Form, Kernel, WORKGROUP};
use std::{collections::BTreeMap, fs};
use values::{Format, LANES};

/// What each form stores on a path, which leaves its files under `target/` to be looked at.
fn answers<'k>(kernels: &'k [Kernel], path: &str, folder: &str) -> Vec<(&'k Form, Vec<u64>)> {
    let (folder, mut suite) = (kept(folder), String::new());
    fs::create_dir_all(&folder).unwrap();
    for (index, kernel) in kernels.iter().enumerate() {
        fs::write(folder.join(format!("{index}.ptx")), kernel.ptx()).unwrap();
        npyz::to_file_1d(folder.join(format!("{index}.npy")), kernel.input_data()).unwrap();
        let len = kernel.forms.iter().map(|form| form.outputs * LANES).sum::<usize>();
        suite += &format!(
            r#"test("{index}", || {{
                let x = load("{index}.npy");
                let k = ptx("{index}.ptx", "forms", #{{ workgroup: {WORKGROUP} }}, || {{
                    input("x", U64, x.len()); output("out", U64, {len}); inout("scratch", U64, 2 * {LANES});
                }});
                let run = launch(k, #{{ x: x, scratch: zeros(U64, 2 * {LANES}) }}, #{{ grid: {LANES} / {WORKGROUP} }});
                let out = dispatch(run, "{path}").out;
                assert_eq(out.len(), {len});
                save(out, "{index}.{path}.npy");
            }});"#
        );
    }
    fs::write(folder.join("forms.rhai"), suite).unwrap();
    Report::of(vyre_script().args(["run", "--timeout", "300"]).arg(folder.join("forms.rhai"))).exits(0);
    let of_kernel = |(index, kernel): (usize, &'k Kernel)| {
        let file = fs::read(folder.join(format!("{index}.{path}.npy"))).unwrap();
        let mut lanes = npyz::NpyFile::new(&file[..]).unwrap().into_vec::<u64>().unwrap().into_iter();
        kernel.forms.iter().map(move |form| (form, lanes.by_ref().take(form.outputs * LANES).collect()))
    };
    kernels.iter().enumerate().flat_map(of_kernel).collect()
}

/// The emulator rounds the true result, so it is given half a ULP on top of the hardware's bound.
fn agrees(form: &Form, emulated: u64, real: u64) -> bool {
    let Some(bound) = form.bound else { return emulated == real };
    let (format, words) = (Format::of(&form.ty).unwrap(), Vec::from_iter(bound.split(' ')));
    (0..if form.ty.ends_with("x2") { 2 } else { 1 }).all(|half| {
        let [(ours, ulp), (theirs, _)] = [emulated, real].map(|bits| format.decode(bits >> (half * format.bits())));
        let allowed = words.chunks(2).map(|term| match (term[0], term[1].parse::<f64>().unwrap()) {
            ("ulp", count) => count * ulp,
            ("abs", power) => power.exp2(),
            (_, power) => power.exp2() * ours.abs(),
        });
        let is_near = ours.is_finite() && (ours - theirs).abs() <= allowed.fold(0.0, f64::max) + ulp / 2.0;
        is_near || ours == theirs || ours.is_nan() && theirs.is_nan()
    })
}

/// What is recorded of a form's answers.
fn summary(form: &Form, lanes: &[u64]) -> Vec<u64> {
    if form.bound.is_some() {
        return (0..1024).step_by(11).chain((1024..LANES).step_by(16)).map(|lane| lanes[lane]).collect();
    }
    let digest = blake3::hash(&Vec::from_iter(lanes.iter().flat_map(|lane| lane.to_le_bytes())));
    vec![u32::from_le_bytes(*digest.as_bytes().first_chunk().unwrap()).into()]
}

fn disagreement(form: &Form, emulated: &[u64], real: &[u64]) -> Option<String> {
    assert_eq!(emulated.len(), real.len(), "{}", form.text);
    let wrong: Vec<usize> = (0..real.len()).filter(|&at| !agrees(form, emulated[at], real[at])).collect();
    let &at = wrong.first()?;
    Some(format!("{}: {} differ; [{at}] is {:#x}, not {:#x}", form.text, wrong.len(), emulated[at], real[at]))
}

#[test]
fn the_emulator_gives_the_recorded_answers() {
    let recorded: BTreeMap<&str, &str> =
        include_str!("recorded.txt").lines().map(|line| line.split_once(" -> ").unwrap()).collect();
    let kernels = kernel::kernels();
    let emulated = answers(&kernels, "emulator", "forms");
    assert_eq!(emulated.len(), recorded.len(), "the forms have changed since they were recorded");
    let wrong = emulated.iter().filter_map(|(form, lanes)| {
        let real = recorded[&*form.text].split(' ').map(|word| u64::from_str_radix(word, 16).unwrap());
        disagreement(form, &summary(form, lanes), &Vec::from_iter(real))
    });
    assert_eq!(Vec::from_iter(wrong).join("\n"), "");
}

#[test]
#[ignore = "needs a GPU"]
fn the_emulator_agrees_with_the_gpu_in_every_lane() {
    let kernels = kernel::kernels();
    let real = answers(&kernels, "direct", "forms-live");
    if let Some(file) = std::env::var_os("RECORD_FORMS") {
        let line = |(form, lanes): &(&Form, Vec<u64>)| {
            let words = Vec::from_iter(summary(form, lanes).iter().map(|word| format!("{word:x}")));
            format!("{} -> {}\n", form.text, words.join(" "))
        };
        fs::write(file, String::from_iter(real.iter().map(line))).unwrap();
    }
    let emulated = answers(&kernels, "emulator", "forms-live");
    let wrong =
        emulated.iter().zip(&real).filter_map(|((form, emulated), (_, real))| disagreement(form, emulated, real));
    assert_eq!(Vec::from_iter(wrong).join("\n"), "");
}
