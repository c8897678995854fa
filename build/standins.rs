//! Builds the libraries that stand in for NVIDIA's. `cargo install` installs only the binary, so that must hold them.

use std::{env, error::Error, fs, path::Path, process::Command};

const SOURCES: &str = "src/standin/library";
const CLIENT: &str = "libvyre_script_client.so";
/// nvcc always links it, but its wheel keeps it where nvcc does not look. This one is empty, and is searched last.
const DEVICE_RUNTIME: &str = "libcudadevrt.a";
/// Each with the number that the server knows it by, and the list of its functions.
const LIBRARIES: [(&str, u32, &str); 3] =
    [("libcuda.so.1", 0, "driver.txt"), ("libcudart.so.12", 12, "runtime.txt"), ("libcudart.so.13", 13, "runtime.txt")];

pub fn build(out: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCES}");
    let (target, sources) = (env::var("TARGET")?, Path::new(SOURCES).canonicalize()?);
    if target != "x86_64-unknown-linux-gnu" {
        // Empty libraries make `exec` and `host` refuse to run.
        let mut names = LIBRARIES.iter().map(|library| library.0).chain([CLIENT, DEVICE_RUNTIME]);
        return Ok(names.try_for_each(|name| fs::write(out.join(name), ""))?);
    }
    let linker = env::var("RUSTC_LINKER").unwrap_or("cc".into());
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--cap-lints=allow", "--target", &target, "-o", CLIENT]);
    rustc.args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cforce-unwind-tables", "-Cstrip=symbols"]);
    rustc.arg(format!("-Clinker={linker}")).arg(format!("-Clink-arg=-Wl,-soname,{CLIENT}"));
    run(rustc.arg(sources.join("client.rs")).current_dir(out))?;
    for (name, number, list) in LIBRARIES {
        let list = fs::read_to_string(sources.join(list))?;
        let functions = list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        let exports = String::from_iter(functions.map(|function| format!("export {function}\n")));
        let start = fs::read_to_string(sources.join("exports.s"))?;
        fs::write(out.join("exports.s"), format!(".set LIBRARY, {number}\n{start}{exports}"))?;
        // A program asks for the runtime's functions under a version that is the library's name.
        let version = if number == 0 { "" } else { name };
        fs::write(out.join("exports.map"), format!("{version} {{ global: *; }};"))?;
        let mut link = Command::new(&linker);
        link.args(["-shared", "-nostdlib", "-s", "exports.s", CLIENT, "-o", name]);
        run(link.arg(format!("-Wl,-soname,{name},--version-script,exports.map,-rpath,$ORIGIN")).current_dir(out))?;
    }
    run(Command::new(&linker).args(["-c", "-x", "c", "/dev/null", "-o", "empty.o"]).current_dir(out))?;
    run(Command::new(env::var("AR").unwrap_or("ar".into())).args(["rcs", DEVICE_RUNTIME, "empty.o"]).current_dir(out))
}

fn run(command: &mut Command) -> Result<(), Box<dyn Error>> {
    if command.status()?.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}
