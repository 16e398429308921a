fn main() -> std::process::ExitCode {
    whodunit::cli::main()
}
