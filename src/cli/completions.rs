//! `completions` and `man`, both made from the real flags.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;

use super::output;

#[derive(Args)]
pub(super) struct CompletionsArgs {
    /// The shell to complete in
    shell: Shell,
}

/// Prints the script that completes the `whole` command line.
pub(super) fn completions(args: &CompletionsArgs, whole: &Command) -> Result<ExitCode> {
    // Without REPO and TASK, or zsh would expect a command only as the third word.
    let flags = whole.get_arguments().filter(|arg| !arg.is_positional() && !arg.is_hide_set());
    let mut command = Command::new("dev-agent")
        .version(env!("CARGO_PKG_VERSION"))
        .args(flags)
        .subcommands(whole.get_subcommands().cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "dev-agent", &mut script);
    // For bash, the library spells our hyphen in two ways, and then matches no command.
    output::write(&String::from_utf8(script)?.replace("dev__subcmd__agent", "dev__agent"))?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the man page. It holds every command, since it is installed as one file.
pub(super) fn man(whole: Command) -> Result<ExitCode> {
    let mut command = whole.disable_help_subcommand(true);
    command.build();
    let man = Man::new(command.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    let mut page = String::from_utf8(page)? + ".SH OPTIONS\n" + &options(&man)?;
    for subcommand in command.get_subcommands() {
        page += &section(subcommand)?;
    }
    output::write(&page)?;
    Ok(ExitCode::SUCCESS)
}

/// A command's section, and then those of the commands under it.
fn section(command: &Command) -> Result<String> {
    let man = Man::new(command.clone().mut_arg("help", |help| help.hide(true)));
    let heading = command.get_bin_name().unwrap_or_default().to_uppercase();
    let mut section = format!(".SH \"{heading}\"\n");
    section += &roff(|text| man.render_description_section(text))?.replace(".SH DESCRIPTION\n", "");
    if !command.has_subcommands() {
        section += &roff(|text| man.render_synopsis_section(text))?.replace(".SH SYNOPSIS", ".PP");
        section += &options(&man)?;
    }
    for inner in command.get_subcommands() {
        section += &self::section(inner)?;
    }
    Ok(section)
}

/// Each group of flags is a subsection.
fn options(man: &Man) -> Result<String> {
    let options = roff(|text| man.render_options_section(text))?;
    Ok(options.replace(".SH OPTIONS\n", "").replace("\n.SH ", "\n.SS "))
}

fn roff(render: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<String> {
    let mut text = Vec::new();
    render(&mut text)?;
    Ok(String::from_utf8(text)?)
}
