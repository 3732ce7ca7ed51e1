//! Whether a client runs under the account that started the server.

use std::net::{IpAddr, SocketAddr};

/// Whether the sockets of `client` and `server` belong to the same account. Linux lists every TCP socket of the machine
/// with its owner. Other systems do not, and there the answer is always false.
pub(crate) fn is_owner(client: SocketAddr, server: SocketAddr) -> bool {
    // Java reaches an IPv4 address through an IPv6 socket.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    let owner = |own: SocketAddr, other: SocketAddr| {
        let own = spellings(own);
        let other = spellings(other);
        tables.iter().flat_map(|table| table.lines()).find_map(|line| {
            const ESTABLISHED: &str = "01";
            // A socket that has been closed is listed as root's, with no inode.
            let [_, local, remote, ESTABLISHED, _, _, _, user, _, inode, ..] =
                line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            (inode != "0" && own.iter().any(|own| own == local) && other.iter().any(|other| other == remote))
                .then_some(user)
        })
    };
    client.ip().to_canonical().is_loopback()
        && owner(client, server).is_some_and(|user| Some(user) == owner(server, client))
}

/// The ways in which Linux's tables of sockets may write `address`: words of four bytes in the processor's order, then
/// a colon and the port.
fn spellings(address: SocketAddr) -> Vec<String> {
    let spelled = |octets: &[u8]| {
        let words = octets.as_chunks().0.iter().map(|&word| format!("{:08X}", u32::from_ne_bytes(word)));
        format!("{}:{:04X}", words.collect::<String>(), address.port())
    };
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => vec![spelled(&ip.octets()), spelled(&ip.to_ipv6_mapped().octets())],
        IpAddr::V6(ip) => vec![spelled(&ip.octets())],
    }
}
