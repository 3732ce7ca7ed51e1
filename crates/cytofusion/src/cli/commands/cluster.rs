//! `cytofusion cluster`.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZero;
use std::time::Duration;

use crate::cluster::{DEFAULT_PORT, executor, scheduler};
use crate::{ByteSize, Config, Context, Result};
use clap::{Args, Subcommand};

use crate::cli::flags::scalar;
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Start a part of a cluster, for the --cluster of run, score and sql. Its parts share a secret, by default from your
/// home
#[derive(Args)]
#[command(after_help = "Example:\n  cytofusion cluster scheduler --port 50050\n  \
    cytofusion cluster executor --scheduler http://127.0.0.1:50050 --threads 4")]
pub struct ClusterArgs {
    #[command(subcommand)]
    part: ClusterProcess,
}

#[derive(Subcommand)]
enum ClusterProcess {
    /// Share out the work among executors
    Scheduler {
        /// The address to listen on
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
        bind: IpAddr,

        /// The port, or 0 for any that is free
        #[arg(long, value_name = "N", default_value_t = DEFAULT_PORT)]
        port: u16,

        /// Give an executor's work to others when it has been silent for this long
        #[arg(long, value_name = "TIME", default_value = "20s", value_parser = scalar::<Duration>)]
        executor_timeout: Duration,
    },
    /// Read cells and write results for a scheduler
    Executor {
        /// The scheduler's address: http://HOST:PORT
        #[arg(long, value_name = "URL")]
        scheduler: String,

        /// The address on which the scheduler, the clients and other executors reach this one
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
        bind: IpAddr,

        /// The number of threads [default: one for each core]
        #[arg(long, value_name = "N")]
        threads: Option<NonZero<u16>>,

        /// The memory to stay within [default: three quarters of the machine's, or of the container's]
        #[arg(long, value_name = "SIZE", value_parser = scalar::<ByteSize>)]
        memory_limit: Option<ByteSize>,
    },
}

impl ClusterArgs {
    pub fn execute(self) -> Result<Status> {
        match self.part {
            ClusterProcess::Scheduler { bind, port, executor_timeout } => {
                let announce = |address| output::report(&[format!("http://{address}")]);
                scheduler(&Context::new(Config::default())?, SocketAddr::new(bind, port), executor_timeout, announce)
            }
            ClusterProcess::Executor { scheduler, bind, threads, memory_limit } => {
                let context = Context::new(Config { threads, memory_limit, ..Config::default() })?;
                executor(&context, &scheduler, bind, messages::note)
            }
        }?;
        Ok(Status::Done)
    }
}
