//! `cytofusion label` as a process. Its server is tested in `cytofusion-label`, and its page in a browser.

use image::{ImageBuffer, Luma};

use crate::lab::Lab;

#[test]
fn the_labels_are_locked_until_the_page_is_killed() {
    let lab = Lab::new();
    lab.csv("cells.csv", "well,ObjectNumber,area,Location_Center_X,Location_Center_Y,FileName_DNA; A1,1,5,9,9,a.png");
    ImageBuffer::from_pixel(20, 20, Luma([1_u8])).save(lab.new_path("now/a.png")).unwrap();
    let label = "label cells.csv --images now --labels labels.csv";
    for _ in 0..2 {
        let mut server = lab.start(label, "log");
        assert!(server.first_line().starts_with("http://127.0.0.1:"));
        lab.cytofusion(label).says(1, &["cannot lock labels.csv"]);
    }
}
