//! `weir history`.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A job's checkpoint folder, or a folder or URL above those of many jobs
    url: String,
    /// Where to listen [default: 127.0.0.1:8081, or another port if that is in use]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    weir_runtime::serve_history(&args.url, args.listen, |url| eprintln!("history: {url}"))?;
    Ok(ExitCode::SUCCESS)
}
