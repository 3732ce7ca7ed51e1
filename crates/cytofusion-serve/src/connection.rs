//! One client's messages, in turn.
//!
//! pgwire has such a loop, but after any error it goes on as if the client had logged in.

use std::io;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::future::poll_fn;
use futures::{SinkExt, StreamExt};
use pgwire::api::auth::StartupHandler;
use pgwire::api::cancel::DefaultCancelHandler;
use pgwire::api::{ClientInfo, NoopHandler, PgWireConnectionState};
use pgwire::error::ErrorInfo;
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::{negotiate_tls, process_error, process_message};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::access::NoPassword;
use crate::owner::is_owner;
use crate::protocol::Handler;
use crate::refusal::refusal;
use crate::server::Server;

const TIME_TO_LOG_IN: Duration = Duration::from_secs(10);

/// A client that takes longer to accept an answer is dropped, and the answer's memory freed.
const TIME_TO_READ: Duration = Duration::from_secs(120);

const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Serves one client until it leaves. `login_permit` is held until the client has logged in.
pub(crate) async fn serve_client(
    server: Arc<Server>,
    socket: TcpStream,
    login_permit: OwnedSemaphorePermit,
) -> io::Result<()> {
    let client = socket.peer_addr()?;
    let own = socket.local_addr()?;
    let cancels = server.cancels.clone();
    if server.access.made_up.is_some() && spawn_blocking(move || is_owner(client, own)).await? {
        exchange_messages(&server, socket, Arc::new(NoPassword(cancels)), login_permit).await
    } else {
        exchange_messages(&server, socket, Arc::new(server.access.scram(cancels)), login_permit).await
    }
}

/// Returns when the client has gone. It polls the socket at intervals, since unread messages keep the socket readable.
async fn departure(socket: &TcpStream) {
    loop {
        sleep(Duration::from_millis(200)).await;
        if !socket.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            return;
        }
    }
}

async fn exchange_messages(
    server: &Arc<Server>,
    socket: TcpStream,
    login: Arc<impl StartupHandler>,
    login_permit: OwnedSemaphorePermit,
) -> io::Result<()> {
    let deadline = Instant::now() + TIME_TO_LOG_IN;
    let mut login_permit = Some(login_permit);
    let mut _connection_permit = None;
    // pgwire holds the socket while a query runs, so a second handle watches for the client to leave.
    let socket = socket.into_std()?;
    let watched = TcpStream::from_std(socket.try_clone()?)?;
    let socket = TcpStream::from_std(socket)?;
    let Some(mut socket) = timeout_at(deadline, negotiate_tls(socket, server.access.tls.clone())).await?? else {
        return Ok(());
    };
    let handler = Arc::new(Handler::new(server.clone()));
    let cancels = Arc::new(DefaultCancelHandler::new(server.cancels.clone()));
    loop {
        let next = poll_fn(|context| match socket.poll_next_unpin(context) {
            Poll::Pending if socket.read_buffer().len() > MAX_MESSAGE_BYTES => Poll::Ready(None),
            polled => polled,
        });
        let message = if login_permit.is_some() { timeout_at(deadline, next).await? } else { next.await };
        let Some(Ok(message)) = message else { return Ok(()) };
        let is_extended = message.is_extended_query();
        let outcome = match message {
            PgWireFrontendMessage::Terminate(_) => return Ok(()),
            PgWireFrontendMessage::Startup(_) if server.access.tls.is_some() && !socket.is_secure() => {
                Err(refusal("28000", "this server takes only TLS connections; use sslmode=require"))
            }
            PgWireFrontendMessage::Startup(_) if server.connections.available_permits() == 0 => {
                Err(refusal("53300", "too many connections; close some, or raise --max-connections"))
            }
            message => {
                let simple = handler.clone();
                let extended = handler.clone();
                let copy = Arc::new(NoopHandler);
                let work =
                    process_message(message, &mut socket, login.clone(), simple, extended, copy, cancels.clone());
                tokio::select! {
                outcome = timeout(server.limits.time.saturating_add(TIME_TO_READ), work) => outcome?,
                () = departure(&watched) => return Ok(()),
                }
            }
        };
        match outcome {
            Err(error) if login_permit.is_some() => {
                let mut error = ErrorInfo::from(error);
                error.severity = "FATAL".into();
                return timeout_at(deadline, socket.send(PgWireBackendMessage::ErrorResponse(error.into()))).await?;
            }
            Err(error) => timeout(TIME_TO_READ, process_error(&mut socket, error, is_extended)).await??,
            Ok(()) if login_permit.is_some() && matches!(socket.state(), PgWireConnectionState::ReadyForQuery) => {
                _connection_permit = Some(server.connections.try_acquire().map_err(io::Error::other)?);
                login_permit = None;
                handler.start_with(socket.metadata());
            }
            Ok(()) => {}
        }
    }
}
