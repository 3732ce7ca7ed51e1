//! Opening a database without writing to it or beside it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

/// This byte of a database's header is 2 in WAL mode, where commits go to a write-ahead log beside the file.
const MODE_BYTE: usize = 18;

/// SQLite's access to files that takes no locks.
const WITHOUT_LOCKS: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };

/// The write-ahead log of a database, if it holds anything.
pub(super) fn log_of(database: &Path) -> Option<PathBuf> {
    Some(beside(database, "-wal")).filter(|log| log.metadata().is_ok_and(|log| log.len() > 0))
}

/// The path of the database with `suffix` added. SQLite keeps its other files beside the database itself, and not
/// beside a link to it.
fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
    name.push(suffix);
    name.into()
}

fn is_in_wal_mode(database: &Path) -> bool {
    let mut header = [0; MODE_BYTE + 1];
    File::open(database).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[MODE_BYTE] == 2
}

/// Opens a database read-only. In WAL mode, programs share a database through an index beside it. Where there is no
/// index, no program has the database open, and an ordinary connection would make one, or fail in a read-only folder.
pub(super) fn connect(database: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    if !is_in_wal_mode(database) || beside(database, "-shm").exists() {
        return Connection::open_with_flags(database, flags);
    }
    if log_of(database).is_none() {
        let path = percent_encode(database.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        return Connection::open_with_flags(format!("file:{path}?immutable=1"), flags | OpenFlags::SQLITE_OPEN_URI);
    }
    // An exclusive connection keeps the log's index in memory.
    let connection = Connection::open_with_flags_and_vfs(database, flags, WITHOUT_LOCKS)?;
    connection.pragma_update(None, "locking_mode", "exclusive")?;
    Ok(connection)
}
