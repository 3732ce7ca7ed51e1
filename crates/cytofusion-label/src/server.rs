//! The HTTP server. The printed address holds a secret, which keeps out other web pages and other users of the machine.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};

use cytofusion_core::{Error, ErrorKind, Result};
use oxhttp::Server;
use oxhttp::model::{Body, Method, Request, Response, StatusCode};

use crate::api::Api;

const TEXT: &str = "text/plain; charset=utf-8";

const ASSETS: [(&str, &str, &str); 10] = [
    ("", "text/html; charset=utf-8", include_str!("../page/index.html")),
    ("page.css", "text/css", include_str!("../page/page.css")),
    ("page.js", "text/javascript", include_str!("../page/page.js")),
    ("pictures.js", "text/javascript", include_str!("../page/pictures.js")),
    ("labels.js", "text/javascript", include_str!("../page/labels.js")),
    ("parts.js", "text/javascript", include_str!("../page/parts.js")),
    ("lost.js", "text/javascript", include_str!("../page/lost.js")),
    ("tiles.js", "text/javascript", include_str!("../page/tiles.js")),
    ("viewer.js", "text/javascript", include_str!("../page/viewer.js")),
    ("results.js", "text/javascript", include_str!("../page/results.js")),
];

const MAX_REQUEST_BYTES: u64 = 1 << 16;
const MAX_CONNECTIONS: usize = 128;

pub(crate) fn serve(api: Api, port: u16, announce: impl FnOnce(&str)) -> Result<()> {
    let cannot_listen = |error| {
        Error::failed(format!("cannot listen on port {port}")).detail(error).detail("choose another --port, or none")
    };
    // oxhttp does not say which port it was given, so a free one is found first.
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .and_then(|listener| listener.local_addr())
        .map_err(cannot_listen)?;
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(Error::internal)?;
    let root = format!("/{:032x}/", u128::from_ne_bytes(secret));

    let url = format!("http://{address}{root}");
    let server = Server::new(move |request| respond(&api, &root, request))
        .bind(address)
        .with_max_concurrent_connections(MAX_CONNECTIONS);
    let listening = server.spawn().map_err(cannot_listen)?;
    announce(&url);
    listening.join().map_err(Error::internal)
}

fn respond(api: &Api, root: &str, request: &mut Request<Body>) -> Response<Body> {
    let path = request.uri().path().strip_prefix(root).filter(|_| is_from_the_page(request)).map(String::from);
    let Some(path) = path else {
        return response(StatusCode::FORBIDDEN, TEXT, "Open the whole address that cytofusion label printed.");
    };
    if let Some((_, kind, text)) = ASSETS.iter().find(|asset| asset.0 == path) {
        return response(StatusCode::OK, kind, *text);
    }
    let outcome = match (request.method(), path.split_once('/')) {
        (&Method::GET, Some((view @ ("cell" | "image"), place))) => {
            api.pixels(place, view == "image").map(|bytes| ("application/octet-stream", bytes))
        }
        (&Method::POST, None) if path == "api" => {
            let call = serde_json::from_reader(request.body_mut().take(MAX_REQUEST_BYTES));
            let reply = call.map_err(|error| Error::usage(error.to_string())).and_then(|call| api.answer(call));
            reply.map(|reply| ("application/json", reply.to_string().into_bytes()))
        }
        _ => return response(StatusCode::NOT_FOUND, TEXT, "There is no such page."),
    };
    match outcome {
        Ok((kind, bytes)) => response(StatusCode::OK, kind, bytes),
        Err(error) if error.kind == ErrorKind::Usage => response(StatusCode::BAD_REQUEST, TEXT, error.to_string()),
        Err(error) => response(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
    }
}

/// Whether a request is for a local host and from the page's own origin. Any port will do, so that tunnels work.
fn is_from_the_page(request: &Request<Body>) -> bool {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = header("host").unwrap_or("");
    ["127.0.0.1", "localhost"].contains(&host.split(':').next().unwrap_or(""))
        && header("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
}

fn response(status: StatusCode, kind: &str, body: impl Into<Vec<u8>>) -> Response<Body> {
    Response::builder()
        .status(status)
        .header("content-type", kind)
        .header("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'")
        .header("referrer-policy", "no-referrer")
        .header("x-content-type-options", "nosniff")
        .header("cache-control", "no-store")
        .body(Body::from(body.into()))
        .expect("the headers are valid")
}
