//! The server behind the labelling page. The page itself is tested in a browser, with the public data.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, mpsc};

use cytofusion_analysis::phenotypes::{Cells, DEFAULT_RULES};
use cytofusion_core::{Config, ErrorKind, Resources, Result};
use cytofusion_io::{Inputs, Screen};
use cytofusion_label::{Finder, LabelOptions, LabelPage};
use cytofusion_testing::Folder;
use image::{ImageBuffer, Luma};
use serde_json::{Value, json};

/// A page on the cells of `file`, whose images may have moved to the folder `images`.
fn open(lab: &Folder, file: &str, images: Option<&str>) -> Result<LabelPage> {
    let config = Config { cells: vec![lab.path(file).into()], ..Config::default() };
    let resources = Resources::new(None, None)?;
    let screen = resources.install(|| Screen::open(&Inputs::new(&config, &resources)))?;
    let options = LabelOptions {
        labels: lab.path("labels.csv"),
        rules: lab.path("labels.rules.txt"),
        images: images.map(|folder| lab.path(folder)),
        results: None,
        classes: Vec::new(),
        max_rules: DEFAULT_RULES,
    };
    let finder = Finder { unusual: Box::new(|_, _| Ok(Vec::new())), hits: Vec::new() };
    LabelPage::open(Cells::new(Arc::new(screen), &config, &resources)?, options, finder)
}

/// A server runs until the tests end.
struct Server {
    host: String,
    root: String,
}

impl Server {
    fn start(lab: &Folder) -> Self {
        let page = open(lab, "cells.csv", Some("now")).unwrap();
        let (announce, announced) = mpsc::channel();
        std::thread::spawn(move || page.serve(0, |address| announce.send(address.to_owned()).unwrap()));
        let address = announced.recv().unwrap();
        let (host, root) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
        assert!(host.starts_with("127.0.0.1:"));
        Self { host: host.into(), root: format!("/{root}") }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, Vec<u8>) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(
            stream,
            "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        let start = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
        (String::from_utf8_lossy(&reply[9..12]).parse().unwrap(), reply.split_off(start))
    }

    fn get(&self, path: &str) -> (u16, Vec<u8>) {
        self.send(&format!("GET {}{path}", self.root), &format!("Host: {}", self.host), "")
    }

    fn call(&self, call: Value) -> Value {
        let (status, body) =
            self.send(&format!("POST {}api", self.root), &format!("Host: {}", self.host), &call.to_string());
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&body));
        serde_json::from_slice(&body).unwrap()
    }

    fn draw(&self) -> Value {
        self.call(json!({"do": "draw", "count": 9, "uncertain": false}))
    }
}

/// Two plates whose images have the same names. A 16-bit pixel is 10,000 times its plate, plus 100·y + x.
fn screen() -> Folder {
    let lab = Folder::default();
    let header = "plate,well,ObjectNumber,area,Location_Center_X,Location_Center_Y,FileName_DNA,PathName_DNA,FileName_ER,PathName_ER";
    let cell = |plate: u8, x: u8| format!("P{plate},A1,{x},{x},{x},30,a.tif,D:\\then\\P{plate},b.png,/then/P{plate}");
    lab.csv("cells.csv", &[header.into(), cell(1, 20), cell(2, 40), cell(2, 2)].join(";"));
    for plate in [1, 2] {
        let dna = ImageBuffer::from_fn(64, 48, |x, y| Luma([(plate * 10_000 + y * 100 + x) as u16]));
        dna.save(lab.new_path(&format!("now/P{plate}/a.tif"))).unwrap();
        ImageBuffer::from_pixel(64, 48, Luma([plate as u8])).save(lab.path(&format!("now/P{plate}/b.png"))).unwrap();
    }
    lab
}

#[test]
fn a_thumbnail_is_cut_around_its_cell_from_its_own_plates_image() {
    let lab = screen();
    let server = Server::start(&lab);
    for (cell, expected) in server.draw().as_array().unwrap().iter().zip([[13_020, 257], [23_040, 514], [23_002, 514]])
    {
        let (_, bytes) = server.get(&format!("cell/{}/16", cell["id"]));
        let values: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
        assert_eq!(values[..3], [16, 16, 1]);
        assert_eq!([0, 1].map(|channel| values[3 + 256 * channel + 16 * 8 + 8]), expected);
    }
}

#[test]
fn another_plates_image_never_stands_in_for_a_missing_one() {
    let lab = screen();
    std::fs::remove_file(lab.path("now/P1/a.tif")).unwrap();
    let server = Server::start(&lab);
    let status = |cell: &Value| server.get(&format!("cell/{}/16", cell["id"])).0;
    assert_eq!(server.draw().as_array().unwrap().iter().map(status).collect::<Vec<_>>(), [500, 200, 200]);
}

#[test]
fn a_label_is_on_the_disk_at_once_and_is_found_by_the_next_page() {
    let lab = screen();
    lab.csv("labels.csv", "plate,well,ObjectNumber,source_row,class,remark; P9,A1,1,0,other,of another screen");
    let server = Server::start(&lab);
    let cells = server.draw();
    ["=small", "large"].iter().for_each(|class| _ = server.call(json!({"do": "add_class", "class": class})));
    for (cell, class, was) in
        [(0, Some("=small"), None), (1, Some("large"), None), (2, Some("large"), None), (2, None, Some("large"))]
    {
        server.call(json!({"do": "label", "cell": cells[cell]["id"], "class": class, "was": was}));
    }
    assert_eq!(
        std::fs::read_to_string(lab.path("labels.csv")).unwrap(),
        "plate,well,ObjectNumber,source_row,class,remark\nP9,A1,1,0,other,of another screen\nP1,A01,20,0,'=small,\nP2,A01,40,1,large,\n"
    );
    let error = open(&lab, "cells.csv", Some("now")).err().unwrap();
    assert!(error.to_string().contains("cannot lock"), "{error}");

    let labels = lab.text("labels.csv");
    let lab = screen();
    lab.write("labels.csv", labels);
    let server = Server::start(&lab);
    assert_eq!(server.call(json!({"do": "start"}))["labelled"][0]["label"], "=small");
    assert_eq!(server.draw().as_array().unwrap().len(), 1);
    assert_eq!(server.call(json!({"do": "train"}))["rules"], json!(["IF (area > 20.0, [-1.0, 1.0], [1.0, -1.0])"]));
    assert!(lab.path("labels.rules.txt").exists());
}

#[test]
fn only_the_page_can_drive_it_and_only_the_screens_images_are_served() {
    let lab = screen();
    let server = Server::start(&lab);
    let own = format!("Host: {}", server.host);
    let api = format!("POST {}api", server.root);
    server.draw();
    let label = r#"{"do": "label", "cell": 0, "class": "positive"}"#;
    for (line, headers) in [
        ("POST /api", own.clone()),
        (&api, "Host: other.example".into()),
        (&api, format!("{own}\r\nOrigin: http://other.example")),
    ] {
        assert_eq!(server.send(line, &headers, label).0, 403);
    }
    assert!(!lab.path("labels.csv").exists());
    for path in ["cells.csv", "now/P1/a.tif", "image/../cells.csv", "image/99", "cell/0/100000"] {
        assert!((400..500).contains(&server.get(path).0), "{path}");
    }
    assert_eq!(server.get("").0, 200);
}

#[test]
fn without_its_images_it_says_how_to_find_them() {
    let lab = screen();
    let error = open(&lab, "cells.csv", None).err().unwrap().to_string();
    assert!(error.contains("a.tif") && error.contains("--images FOLDER"), "{error}");
    lab.csv("bare.csv", "well,area; A1,1");
    let error = open(&lab, "bare.csv", None).err().unwrap();
    assert!(error.kind == ErrorKind::Usage && error.to_string().contains("Image_FileName_DNA"), "{error}");
}
