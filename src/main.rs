//! The `dev-agent` command.

fn main() -> std::process::ExitCode {
    dev_agent::main()
}
