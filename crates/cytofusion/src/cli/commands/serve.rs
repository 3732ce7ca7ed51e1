//! `cytofusion serve`.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use crate::settings::Command;
use crate::{Context, Error, Result, ServeOptions};
use clap::Args;
use cytofusion_core::read_text;

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::flags::scalar;
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Serve the results to dashboards and psql over the PostgreSQL protocol, for reading only
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Serve),
    after_help = "Example:\n  cytofusion serve --results results --port 5433\n  psql -h 127.0.0.1 -p 5433 -c \"SELECT * FROM hit_list\""
)]
pub struct ServeArgs {
    /// The folder that `run` writes; each new run is shown as soon as it ends
    #[arg(long, value_name = "FOLDER")]
    results: Option<PathBuf>,

    /// A file, folder or glob for the table `cells`; may be given several times
    #[arg(long, value_name = "CELLS")]
    cells: Vec<PathBuf>,

    /// The address to listen on. Any but loopback needs a password and TLS
    #[arg(long, alias = "host", value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,

    /// The port, or 0 for any that is free
    #[arg(long, value_name = "N", default_value_t = 5432)]
    port: u16,

    /// A file whose first line is the password, for any user name [default: CYTOFUSION_PASSWORD, or else one that is
    /// made up and shown]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// A PEM certificate chain. With it, clients must use TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Stop a query after this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = scalar::<Duration>)]
    time_limit: Duration,

    /// Refuse further clients while this many are connected
    #[arg(long, value_name = "N", default_value = "100")]
    max_connections: NonZero<u16>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl ServeArgs {
    pub fn execute(self) -> Result<Status> {
        let config = self.settings.config(&self.cells)?;
        let results = self.results.or(config.out.clone());
        let results = results.ok_or_else(|| Error::usage("no results were named").detail("add --results FOLDER"))?;
        let password = match &self.password_file {
            Some(path) => Some(read_text(path)?.lines().next().unwrap_or_default().into()),
            None => std::env::var_os("CYTOFUSION_PASSWORD").map(|password| password.to_string_lossy().into()),
        };
        let options = ServeOptions {
            address: SocketAddr::new(self.bind, self.port),
            password,
            tls: self.tls_cert.zip(self.tls_key),
            time_limit: self.time_limit,
            max_connections: self.max_connections.get().into(),
            tell_password: |password| {
                messages::note(format!("other accounts, and yours outside Linux, need the password {password}"))
            },
            warn: messages::warning,
        };

        let announce = |address| output::report(&[format!("postgresql://{address}/cytofusion")]);
        Context::new(config)?.serve(&results, options, announce)?;
        Ok(Status::Done)
    }
}
