//! STL files, binary or in text, as CAD programs really write them. A file that could hold more than was read is refused.

use armwarden_dynamics::geometry::Triangle;
use nalgebra::Point3;

/// A binary file has a title, the number of its facets, and then those.
const TITLE_BYTES: usize = 80;
/// A facet has a normal and three corners of three `f32` each, and two bytes of attributes.
const FACET_BYTES: usize = 50;

/// The triangles of all of the file's solids. Normals are not read, since many programs write nonsense there.
pub(crate) fn triangles(bytes: &[u8]) -> Result<Vec<Triangle>, String> {
    // The title of a binary file may begin with `solid` too. Its count has a zero byte, which no text has.
    match bytes.get(TITLE_BYTES..).and_then(<[u8]>::split_first_chunk) {
        Some((count, facets)) if count.contains(&0) => binary(u32::from_le_bytes(*count) as usize, facets),
        _ => text(&String::from_utf8_lossy(bytes)),
    }
}

fn binary(count: usize, bytes: &[u8]) -> Result<Vec<Triangle>, String> {
    let (facets, _padding) = bytes.as_chunks::<FACET_BYTES>();
    if facets.len() != count {
        return Err(format!("it announces {count} facets, and holds {}", facets.len()));
    }
    let triangle = |facet: &[u8; FACET_BYTES]| {
        let number = |index: usize| f32::from_le_bytes(facet.as_chunks().0[index]);
        [3, 6, 9].map(|x| Point3::from([x, x + 1, x + 2].map(number)).cast())
    };
    Ok(facets.iter().map(triangle).collect())
}

fn text(text: &str) -> Result<Vec<Triangle>, String> {
    let (mut triangles, mut corners, mut has_ended) = (Vec::new(), Vec::new(), false);
    for line in text.split(['\n', '\r']) {
        let mut words = line.split_ascii_whitespace();
        let Some(keyword) = words.next() else { continue };
        if keyword.eq_ignore_ascii_case("vertex") {
            let corner = point(words);
            let problem = || format!("facet {} has a vertex that is not three numbers", triangles.len() + 1);
            corners.push(corner.ok_or_else(problem)?);
        } else if !corners.is_empty() {
            let count = corners.len();
            let triangle = Triangle::try_from(std::mem::take(&mut corners));
            triangles
                .push(triangle.map_err(|_| format!("facet {} has {count} vertices", triangles.len() + 1))?);
        }
        has_ended = ["endsolid", "end"].iter().any(|end| keyword.eq_ignore_ascii_case(end));
    }
    if has_ended { Ok(triangles) } else { Err("it does not end with `endsolid`".into()) }
}

fn point<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Point3<f64>> {
    let mut number = || words.next()?.parse::<f32>().ok();
    Some(Point3::new(number()?, number()?, number()?).cast())
}
