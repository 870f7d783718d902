//! Go's coordinates, and its positions as text: `black d4 f6 white c3 turn white komi 0.5`.

use crate::{Player, notation::Stones};

/// The columns skip the letter I.
const COLUMNS: &[u8] = b"abcdefghjklmnopqrstuvwxyz";

/// A point's name, such as `d4`, on a board of `size` lines. Rows count from the bottom.
pub(super) fn vertex(point: usize, size: usize) -> String {
    format!("{}{}", char::from(COLUMNS[point % size]), size - point / size)
}

/// The inverse of [`vertex`], in either case.
pub(super) fn parse_vertex(text: &str, size: usize) -> Option<usize> {
    let (letter, number) = text.split_at_checked(1)?;
    let col = COLUMNS[..size].iter().position(|column| column.eq_ignore_ascii_case(&letter.as_bytes()[0]))?;
    let row: usize = number.parse().ok().filter(|row| (1..=size).contains(row) && !number.starts_with('+'))?;
    Some((size - row) * size + col)
}

/// The fixed places of this many handicap stones, as GTP defines them. None if the board has no such handicap.
pub(super) fn handicap_points(count: usize, size: usize) -> Option<Vec<usize>> {
    let most = if size > 7 { 9 } else { 4 };
    if !(2..=most).contains(&count) {
        return None;
    }
    let near = if size >= 13 { 3 } else { 2 };
    let far = size - 1 - near;
    let middle = size / 2;
    let corners_and_sides =
        [(far, near), (near, far), (near, near), (far, far), (middle, near), (middle, far), (far, middle), (near, middle)];
    let has_centre = count > 4 && count % 2 == 1;
    let mut places = corners_and_sides[..count - usize::from(has_centre)].to_vec();
    if has_centre {
        places.push((middle, middle));
    }
    Some(places.into_iter().map(|(row, col)| row * size + col).collect())
}

pub(super) fn write(stones: &Stones, size: usize) -> String {
    let mut words = Vec::new();
    for (colour, points) in ["black", "white"].into_iter().zip(&stones.points).filter(|(_, points)| !points.is_empty()) {
        words.push(colour.to_owned());
        words.extend(points.iter().map(|&point| vertex(point, size)));
    }
    words.push(format!("turn {}", if stones.to_move == Player::First { "black" } else { "white" }));
    words.extend(stones.komi.map(|komi| format!("komi {komi}")));
    words.join(" ")
}

pub(super) fn parse(text: &str, size: usize) -> Result<Stones, String> {
    let text = text.to_ascii_lowercase();
    let mut words = text.split_whitespace();
    let mut stones = Stones::default();
    let mut colour = None;
    if text.trim().is_empty() {
        return Err("expected words such as: black d4 f6 white c3 turn white komi 0.5".into());
    }
    while let Some(word) = words.next() {
        match word {
            "black" => colour = Some(Player::First),
            "white" => colour = Some(Player::Second),
            "turn" => {
                stones.to_move = match words.next() {
                    Some("black") => Player::First,
                    Some("white") => Player::Second,
                    _ => return Err("turn must be followed by black or white".into()),
                };
            }
            "komi" => {
                let komi = words.next().and_then(|number| number.parse().ok());
                stones.komi = Some(komi.ok_or("komi must be followed by a number")?);
            }
            _ => {
                let point = parse_vertex(word, size).ok_or_else(|| format!("{word:?} is not a point of the board"))?;
                let owner = colour.ok_or("points must follow the word black or white")?;
                stones.points[owner.seat()].push(point);
            }
        }
    }
    Ok(stones)
}
