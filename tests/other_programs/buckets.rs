//! Cells and results in SeaweedFS, an S3 server, on loopback. Every command gets its keys and its endpoint.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::lab::{Background, Lab, Outcome, free_port, wait_until};
use crate::manual_examples::{self, Need};
use crate::simulation::{simulate, small_plate, small_plates};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "secret")];
const USERS: &str = r#"{"identities": [
    {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "secret"}], "actions": ["Admin", "Read", "Write", "List"]},
    {"name": "anonymous", "actions": ["Read:open", "List:open"]}]}"#;

struct Server {
    process: Background,
    /// Of a relay that counts what passes.
    endpoint: String,
    requests: Arc<AtomicUsize>,
    bytes: Arc<AtomicUsize>,
}

impl Server {
    fn start(lab: &Lab) -> Self {
        lab.write("s3/users.json", USERS);
        let ports = [(); 8].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
        let flags = ["s3", "master", "volume", "filer"]
            .into_iter()
            .flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let mut weed = Command::new("weed");
        weed.args("server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=127.0.0.1 -s3.config=users.json".split(' '))
            .args("-s3.port.iceberg=0 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=40 -volume.minFreeSpace=0".split(' '))
            .args(flags.zip(ports).map(|(flag, address)| format!("{flag}={}", address.port())));
        let log = File::create(lab.path("s3/log")).unwrap();
        let process = Background(weed.current_dir(lab.path("s3")).stdout(Stdio::null()).stderr(log).spawn().unwrap());

        let requests = Arc::default();
        let bytes = Arc::default();
        let mut server = Self { process, endpoint: relay(ports[0], &requests, &bytes), requests, bytes };
        for bucket in ["open", "closed"] {
            // A request that failed may still have made the bucket, which then cannot be made again.
            wait_until(|| {
                assert!(!server.process.has_ended(), "SeaweedFS stopped:\n{}", lab.text("s3/log"));
                server.curl(lab, &["-X", "PUT"], bucket) || server.curl(lab, &["--head"], bucket)
            });
        }
        server
    }

    fn curl(&self, lab: &Lab, options: &[&str], path: &str) -> bool {
        let mut curl = Command::new("curl");
        curl.args(
            "-sfg --noproxy * --aws-sigv4 aws:amz:us-east-1:s3 -u test:secret -H x-amz-content-sha256:UNSIGNED-PAYLOAD"
                .split(' '),
        );
        Outcome::of(curl.args(options).arg(format!("{}/{path}", self.endpoint)).current_dir(lab.path(""))).status
            == Some(0)
    }

    fn upload(&self, lab: &Lab, file: &str, path: &str) {
        wait_until(|| self.curl(lab, &["-T", file], path));
    }

    fn command(&self, lab: &Lab, arguments: &str) -> Command {
        let mut command = lab.command(arguments);
        command.env_clear().env("AWS_ENDPOINT_URL", &self.endpoint).envs(KEYS);
        command
    }

    fn cytofusion(&self, lab: &Lab, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(lab, arguments))
    }
}

fn relay(server: SocketAddr, requests: &Arc<AtomicUsize>, bytes: &Arc<AtomicUsize>) -> String {
    fn pass(mut from: TcpStream, mut to: TcpStream, count: impl Fn(&[u8]) + Send + 'static) {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                count(&buffer[..length]);
                let _ = to.set_nodelay(true).and_then(|()| to.write_all(&buffer[..length]));
            }
            let _ = to.shutdown(std::net::Shutdown::Both);
        });
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let requests = requests.clone();
    let bytes = bytes.clone();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (client, server) in
            listener.incoming().flatten().filter_map(|client| Some((client, TcpStream::connect(server).ok()?)))
        {
            let requests = requests.clone();
            let bytes = bytes.clone();
            pass(client.try_clone().unwrap(), server.try_clone().unwrap(), move |sent| {
                _ = requests.fetch_add(sent.starts_with(b"GET ").into(), SeqCst)
            });
            pass(server, client, move |sent| _ = bytes.fetch_add(sent.len(), SeqCst));
        }
    });
    endpoint
}

#[test]
#[ignore = "needs SeaweedFS and curl"]
fn only_the_columns_needed_are_fetched_and_public_buckets_need_no_keys() {
    let lab = simulate(1, 2, |place| 2000 - place.plate, |_, _, _| false);
    fs::rename(lab.path("cells.parquet"), lab.new_path("in/cells.parquet")).unwrap();
    lab.write_rows("big.parquet", &lab.read_rows("in"), 48_000);
    let server = Server::start(&lab);
    let size = lab.path("big.parquet").metadata().unwrap().len() as usize;
    for path in ["open/screen/big.parquet", "closed/big.parquet"] {
        server.upload(&lab, "big.parquet", path);
    }

    // The file has 8 row groups of 13 columns. The checks on cells also read a sample of every feature.
    for (cells, features, most_bytes) in
        [("s3://open/screen", "*", size * 13 / 10), ("s3://open/s*/*.parquet", "f3", size * 4 / 10)]
    {
        for count in [&server.requests, &server.bytes] {
            count.store(0, SeqCst);
        }
        let options =
            format!("--platemap map.csv --controls \"compound = 'DMSO'\" --features '{features}' --threads 2");
        let mut anonymous = server.command(&lab, &format!("run {cells} {options} --out results"));
        Outcome::of(anonymous.env_remove(KEYS[0].0).env_remove(KEYS[1].0)).says(0, &[]);
        let fetched = (server.requests.load(SeqCst), server.bytes.load(SeqCst));
        assert!(fetched.0 <= 55 && fetched.1 <= most_bytes, "{fetched:?} of {size}");
        lab.assert_as_if_new(&format!("run big.parquet {options}"), "results");
    }
    let mut stranger = server.command(&lab, "sql --cells s3://closed/big.parquet 'SELECT 1'");
    Outcome::of(stranger.env(KEYS[1].0, "wrong")).says(1, &["s3://closed/big.parquet", "AWS_SECRET_ACCESS_KEY"]);
}

#[test]
#[ignore = "needs SeaweedFS and curl"]
fn results_in_a_bucket_are_incremental_locked_and_safe_from_a_kill() {
    let lab = small_plates(3);
    let server = Server::start(&lab);
    let upload = |plate: usize| {
        server.upload(&lab, &format!("cells/P0{plate}.parquet"), &format!("closed/cells/P%5B{plate}%5D.parquet"))
    };
    (1..=3).for_each(upload);
    let options = "--platemap map.csv --controls \"compound = 'DMSO'\" --treatment compound --rules big.txt --control-group screen";
    let run = format!("run s3://closed/cells {options} --out s3://closed/results");
    let assert_as_local = || {
        lab.succeeds(&format!("run cells {options} --prune --out results"));
        for table in lab.tables("results").keys() {
            let query = format!("sql --threads 1 --format csv 'SELECT * FROM {table}' --results");
            let remote = server.cytofusion(&lab, &format!("{query} s3://closed/results")).says(0, &[]).stdout;
            assert!(remote == lab.succeeds(&format!("{query} results")).stdout, "{table}");
        }
    };
    server.cytofusion(&lab, &run).says(0, &[]);
    assert_as_local();
    server.cytofusion(&lab, &run).says(0, &[]).prints(&["Read 0 plates"]);
    assert!(
        server.curl(&lab, &[], "closed/results/bins/P03.parquet")
            && server.curl(&lab, &[], "closed/results/report.html")
    );

    lab.parquet("cells/P01.parquet", &small_plate(1, 1));
    upload(1);
    fs::remove_file(lab.path("cells/P03.parquet")).unwrap();
    assert!(server.curl(&lab, &["-X", "DELETE"], "closed/cells/P%5B3%5D.parquet"));
    // A plate map that is a pipe keeps the first run waiting, with the lock taken.
    assert!(Command::new("mkfifo").arg(lab.path("pipe.csv")).status().unwrap().success());
    let first = Background(server.command(&lab, &run.replace("map.csv", "pipe.csv")).spawn().unwrap());
    wait_until(|| server.curl(&lab, &[], "closed/results/.cytofusion/writer.lock"));
    server.cytofusion(&lab, &run).says(1, &["another run is writing"]);
    drop(first);
    server.cytofusion(&lab, &run).says(1, &["P03 in it is archived"]);
    let run = format!("{run} --prune");
    server.cytofusion(&lab, &run).says(0, &[]).prints(&["no longer among the inputs: P03"]);
    assert_as_local();
    assert!(!server.curl(&lab, &[], "closed/results/bins/P03.parquet"));

    server
        .cytofusion(&lab, &run.replace("closed/cells", "closed/gone"))
        .says(1, &["no cell tables in s3://closed/gone"]);
    assert_as_local();
}

/// A relay that takes one request at a time. `meddle` hears its head, and says whether the server is to get it and
/// whether the client is to be told 503 all the same.
fn meddling(server: &Server, meddle: impl Fn(&str) -> (bool, bool) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let meddle = Arc::new(meddle);
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let behind = server.endpoint[7..].to_owned();
    let serve = move |mut client: TcpStream| -> std::io::Result<()> {
        let mut reader = BufReader::new(&client);
        let mut head = String::new();
        let mut answer = Vec::new();
        while reader.read_line(&mut head)? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let (is_passed, is_refused) = meddle(&head);
        if is_passed {
            let mut server = TcpStream::connect(&behind)?;
            server.write_all(&[head.trim_end().as_bytes(), b"\r\nconnection: close\r\n\r\n", &body].concat())?;
            server.read_to_end(&mut answer)?;
        }
        client.write_all(if is_refused { b"HTTP/1.1 503 Slow Down\r\nconnection: close\r\n\r\n" } else { &answer })
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| {
            _ = std::thread::spawn({
                let serve = serve.clone();
                move || serve(client)
            })
        })
    });
    endpoint
}

#[test]
#[ignore = "needs SeaweedFS and curl"]
fn a_bucket_that_stumbles_is_waited_for_and_is_asked_little() {
    let lab = small_plates(3);
    let server = Server::start(&lab);
    for plate in 1..=3 {
        server.upload(
            &lab,
            &format!("cells/P0{plate}.parquet"),
            &format!("closed/screen/{plate}/cells.parquet/0.parquet"),
        );
        server.upload(&lab, "map.csv", &format!("closed/screen/{plate}/images/a.tif"));
        assert!(server.curl(&lab, &["-X", "PUT"], &format!("closed/screen/{plate}/cells.parquet/")));
    }
    let heads = Arc::new(Mutex::new(Vec::<String>::new()));
    let heard = heads.clone();
    let lease_writes = AtomicUsize::new(0);
    let endpoint = meddling(&server, move |head| {
        let mut heard = heard.lock().unwrap();
        heard.push(head.lines().next().unwrap_or("").into());
        let is_lease = head.starts_with("PUT") && head.contains("writer.lock");
        (heard.len() > 6, heard.len() <= 6 || (is_lease && lease_writes.fetch_add(1, SeqCst).is_multiple_of(3)))
    });
    let through = |arguments: &str| {
        let mut command = server.command(&lab, arguments);
        Outcome::of(command.env_remove("AWS_ENDPOINT_URL").env("AWS_ENDPOINT_URL_S3", &endpoint)).says(0, &[])
    };
    through("run 's3://closed/screen/*/cells.parquet' --controls true --out s3://closed/results")
        .prints(&["Analysed 3 plates"]);
    let lists_images = |head: &String| {
        head.contains("prefix=screen") && !head.contains("delimiter") && !head.contains("cells.parquet")
    };
    assert!(!std::mem::replace(&mut *heads.lock().unwrap(), vec![String::new(); 7]).iter().any(lists_images));

    through("sql --results s3://closed/results 'SELECT sum(count) FROM bins'").prints(&["3240"]);
    assert!(!heads.lock().unwrap().iter().any(|head| head.starts_with("HEAD") && head.contains("/bins.")));
}

#[test]
#[ignore = "needs SeaweedFS and curl"]
fn the_manuals_examples_with_buckets_run() {
    let examples = manual_examples::needing(Need::Bucket);
    for example in examples.iter().flatten() {
        let lab = manual_examples::lab_for(example);
        let server = Server::start(&lab);
        for bucket in ["bucket", "mine"] {
            wait_until(|| server.curl(&lab, &["-X", "PUT"], bucket));
        }
        server.upload(&lab, "plates/1.parquet", "bucket/screen/1/cells.parquet");
        let variables = [("AWS_ENDPOINT_URL", &*server.endpoint), KEYS[0], KEYS[1]];
        manual_examples::run(&lab, example, free_port(), &variables);
        server.cytofusion(&lab, "sql --results s3://mine/results 'SELECT count(*) FROM wells'").prints(&["96"]);
    }
}
