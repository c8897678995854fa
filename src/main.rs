fn main() -> std::process::ExitCode {
    vyre_script::main()
}
