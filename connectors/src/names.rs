//! Finding the name that a person meant.

/// The position of `wanted`: written exactly, or else the only name that differs from it in case alone.
pub fn position<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.to_lowercase();
        let mut matches = names.enumerate().filter(|(_, name)| name.to_lowercase() == wanted);
        matches.next().filter(|_| matches.next().is_none()).map(|(index, _)| index)
    })
}

/// The name most like `wanted`, if any is near enough to be a slip of the hand.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let slips_allowed = wanted.chars().count().div_ceil(3).clamp(1, 4);
    names
        .into_iter()
        .filter(|name| name.len().abs_diff(wanted.len()) <= 16)
        .map(|name| (strsim::osa_distance(&wanted, &name.to_lowercase()), name))
        .filter(|(slips, _)| *slips <= slips_allowed)
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, name)| name)
}

/// A remedy for an unknown name: the nearest one, or else the choices.
pub fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    const LISTED: usize = 30;
    if let Some(name) = nearest(wanted, names.clone()) {
        return format!("did you mean `{name}`?");
    }
    let listed: Vec<_> = names.clone().take(LISTED).collect();
    match names.count() {
        0 => "there is none to choose from".to_owned(),
        count if count > LISTED => format!("the choices are {} and {} more", listed.join(", "), count - LISTED),
        _ => format!("the choices are {}", listed.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_ignored_only_where_one_name_fits() {
        let names = ["Tag", "tag", "Id"];
        assert_eq!(position("tag", names.into_iter()), Some(1));
        assert_eq!(position("ID", names.into_iter()), Some(2));
        assert_eq!(position("TAG", names.into_iter()), None);
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(nearest("oredrs", ["customers", "orders"]), Some("orders"));
        assert_eq!(nearest("invoices", ["customers", "orders"]), None);
    }
}
