//! The memory limit of this process's control group, in version 1 or 2 of the interface.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The lowest limit among the group and its ancestors, each of which binds it.
pub(super) fn memory_limit() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let mounts = fs::read_to_string("/proc/self/mountinfo").ok()?;
    lowest_limit(&groups, &mounts)
}

fn lowest_limit(groups: &str, mounts: &str) -> Option<u64> {
    let files = mounts.lines().filter_map(|mount| limit_files(groups, mount)).flatten();
    // Version 2 writes `max` for no limit.
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

fn lists_memory(controllers: &str) -> bool {
    controllers.split(',').any(|controller| controller == "memory")
}

/// The files with the limits of the group and its ancestors, if this line of `mountinfo` mounts any.
fn limit_files(groups: &str, mount: &str) -> Option<Vec<PathBuf>> {
    let (place, file_system) = mount.split_once(" - ")?;
    let mut place = place.split(' ').skip(3).map(|path| path.replace("\\040", " "));
    let mounted_group = place.next()?;
    let mount_point = PathBuf::from(place.next()?);
    let (file, is_hierarchy): (&str, fn(&str) -> bool) = match file_system.split(' ').collect::<Vec<_>>()[..]
    {
        ["cgroup2", ..] => ("memory.max", str::is_empty),
        ["cgroup", _, options] if lists_memory(options) => ("memory.limit_in_bytes", lists_memory),
        _ => return None,
    };
    let mut memberships = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, group) = memberships.find(|(controllers, _)| is_hierarchy(controllers))?;
    // A container mounts only its own part of the hierarchy.
    let below_mount = Path::new(group).strip_prefix(mounted_group).ok()?;
    Some(below_mount.ancestors().map(|group| mount_point.join(group).join(file)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mount` is the group that is mounted, and what follows the dash.
    fn limit(groups: &str, mount: [&str; 2], files: &[(&str, &str)]) -> Option<u64> {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let [group, file_system] = mount;
        lowest_limit(
            groups,
            &format!("30 25 0:26 {group} {} rw shared:4 - {file_system}", dir.path().display()),
        )
    }

    #[test]
    fn an_ancestors_lower_limit_binds_and_a_siblings_does_not() {
        let files = [("job/memory.max", "900"), ("job/step/memory.max", "max"), ("other/memory.max", "5")];
        assert_eq!(limit("0::/job/step\n", ["/", "cgroup2 cgroup2 rw"], &files), Some(900));
        assert_eq!(limit("0::/\n", ["/", "cgroup2 cgroup2 rw"], &files), None);
    }

    #[test]
    fn a_container_finds_its_limit_at_the_root_of_its_mount() {
        let groups = "5:cpu:/elsewhere\n4:memory:/docker/abc\n0::/\n";
        let files = [("memory.limit_in_bytes", "700")];
        assert_eq!(limit(groups, ["/docker/abc", "cgroup cgroup rw,memory"], &files), Some(700));
        assert_eq!(limit(groups, ["/docker/abc", "cgroup cgroup rw,cpu"], &files), None);
    }
}
