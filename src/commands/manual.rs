//! `completions` and `man`: both are made from the command line's own definition.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use crate::output::Finding;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// Which shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into this folder, instead of printing the first
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs, mut program: Command) -> Result<Finding> {
    // The generator panics if its reader goes away.
    let (name, mut script) = (program.get_name().to_owned(), Vec::new());
    clap_complete::generate(args.shell, &mut program, name, &mut script);
    io::stdout().write_all(&script)?;
    Ok(Finding::None)
}

pub fn man(args: &ManArgs, program: Command) -> Result<Finding> {
    match &args.out {
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(program, folder))
            .with_context(|| format!("cannot write into {}", folder.display()))?,
        None => clap_mangen::Man::new(program).render(&mut io::stdout())?,
    }
    Ok(Finding::None)
}
