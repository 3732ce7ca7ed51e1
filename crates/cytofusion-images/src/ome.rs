//! Which page of an OME-TIFF holds a plane.

use roxmltree::{Document, Node};

#[derive(Debug, PartialEq)]
pub(crate) struct OmePage {
    pub page: usize,
    /// The file that has the page, if a field is spread over several.
    pub file: Option<String>,
}

/// The page of a series' frame, by the `description` of the file's first page. `None` if that is not OME's XML.
pub(crate) fn find_page(description: &str, series: usize, frame: usize) -> Option<Result<OmePage, String>> {
    let document = Document::parse(description).ok()?;
    let images: Vec<Node> = document.descendants().filter(|node| node.has_tag_name("Pixels")).collect();
    let page = || {
        let pixels = *images.get(series).filter(|&&pixels| frame < frames(pixels))?;
        let mut runs = children(pixels, "TiffData").peekable();
        if runs.peek().is_none() {
            let before = images[..series].iter().copied().map(frames).fold(0, usize::saturating_add);
            return Some(OmePage { page: before.saturating_add(frame), file: None });
        }
        runs.find_map(|run| {
            // A run that names its page is one page long unless it says otherwise. Any other has all the pages.
            let pages = number(run, "PlaneCount").or(number(run, "IFD").map(|_| 1)).unwrap_or(usize::MAX);
            let step = frame.checked_sub(first_frame(pixels, run)).filter(|&step| step < pages)?;
            let uuid = children(run, "UUID").find(|uuid| uuid.text() != document.root_element().attribute("UUID"));
            let file = uuid.and_then(|uuid| uuid.attribute("FileName")).map(String::from);
            Some(OmePage { page: number(run, "IFD").unwrap_or(0).saturating_add(step), file })
        })
    };
    (!images.is_empty()).then(|| page().ok_or(format!("it has no frame {frame} in series {series}")))
}

fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

fn number(node: Node, attribute: &str) -> Option<usize> {
    node.attribute(attribute)?.parse().ok()
}

/// The pages that an image has along `axis`: C, Z or T. The samples of a colour pixel share a page.
fn size(pixels: Node, axis: char) -> usize {
    let samples = children(pixels, "Channel").next().and_then(|channel| number(channel, "SamplesPerPixel"));
    number(pixels, &format!("Size{axis}")).unwrap_or(1) / samples.filter(|_| axis == 'C').unwrap_or(1).max(1)
}

fn frames(pixels: Node) -> usize {
    "CZT".chars().map(|axis| size(pixels, axis)).fold(1, usize::saturating_mul)
}

fn first_frame(pixels: Node, run: Node) -> usize {
    let slowest_first = pixels.attribute("DimensionOrder").unwrap_or("XYCZT").chars().rev().take(3);
    slowest_first.fold(0, |frame: usize, axis| {
        frame.saturating_mul(size(pixels, axis)).saturating_add(number(run, &format!("First{axis}")).unwrap_or(0))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(runs: [&str; 2], series: usize, frame: usize) -> Result<OmePage, String> {
        let image = |runs| {
            format!(r#"<Image><Pixels DimensionOrder="XYZCT" SizeC="2" SizeZ="3" SizeT="1">{runs}</Pixels></Image>"#)
        };
        let xml = format!(r#"<OME xmlns="urn:ome" UUID="own">{}</OME>"#, runs.map(image).concat());
        find_page(&xml, series, frame).unwrap()
    }

    #[test]
    fn a_page_is_found_however_the_runs_are_written() {
        let here = |page| Ok(OmePage { page, file: None });
        assert_eq!(page(["", ""], 1, 4), here(10));
        assert_eq!(page(["<TiffData/>", ""], 0, 5), here(5));
        assert_eq!(page(["", r#"<TiffData IFD="20" PlaneCount="6"/>"#], 1, 4), here(24));
        let single =
            r#"<TiffData IFD="0"/><TiffData IFD="7" FirstC="1" FirstZ="1"><UUID FileName="a">own</UUID></TiffData>"#;
        assert_eq!(page([single, ""], 0, 4), here(7));
        assert!(page([single, ""], 0, 1).is_err() && page(["", ""], 0, 6).is_err() && page(["", ""], 2, 0).is_err());
        let elsewhere = r#"<TiffData FirstC="1" PlaneCount="3"><UUID FileName="b.tif">other</UUID></TiffData>"#;
        assert_eq!(page([elsewhere, ""], 0, 5), Ok(OmePage { page: 2, file: Some("b.tif".into()) }));
        assert_eq!(find_page("ImageJ=1.54", 0, 0), None);
    }
}
