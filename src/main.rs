/// Small tests spend much of their time in the allocator, and this one takes a third less of it than the C library's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    vyre_script::main()
}
