//! Time, memory and threads: as users write them, and as the machine has them.

use std::num::NonZero;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// What a thread needs to parse an export or to decode a block of columns.
const THREAD_BYTES: u64 = 100_000_000;

/// Less is surely a slip, such as a number of megabytes without its unit.
const LEAST_BYTES: u64 = 1_000_000;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Size(u64);

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = ByteSize::from_str(text.trim()).ok().map(|size| size.as_u64());
        bytes.filter(|&bytes| bytes >= LEAST_BYTES).map(Self).ok_or("write a size with its unit, as in 500MB or 4GB")
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = text.trim().parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
        time.map(Self).map_err(|_| "write a time with its unit, as in 30s, 10m or 2h")
    }
}

impl TryFrom<String> for Size {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// In bytes.
pub fn memory_limit(asked: Option<Size>) -> u64 {
    asked.map_or_else(|| available_memory().map_or(u64::MAX / 2, |bytes| bytes / 4 * 3), |size| size.0)
}

/// The least of the machine's, the container's, and that of the job that systemd or Slurm runs this in.
fn available_memory() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let groups = [system.cgroup_limits(), system.process(own).and_then(|process| process.cgroup_limits())];
    let limits = groups.into_iter().flatten().map(|group| group.total_memory).chain([system.total_memory()]);
    limits.filter(|&bytes| bytes > 0).min()
}

/// No more than the memory allows.
pub fn threads(asked: Option<NonZero<u16>>, memory_limit: u64) -> NonZero<u16> {
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let threads = asked.map_or_else(cores, |threads| threads.get().into()).min(memory_limit / THREAD_BYTES);
    NonZero::new(threads.try_into().unwrap_or(u16::MAX)).unwrap_or(NonZero::<u16>::MIN)
}
