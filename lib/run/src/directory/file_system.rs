//! Tells network file systems, on which a run's database is unsafe, from local ones.

use std::{fs, path::Path};

use anyhow::{Result, bail};

/// As the kernel's table of mounts names them. `statfs` would give one number for all that use FUSE, local or not.
const NETWORK_TYPES: &[&str] = &[
    "9p",
    "afs",
    "beegfs",
    "ceph",
    "ceph-fuse",
    "cifs",
    "daos",
    "gcsfuse",
    "gfs2",
    "glusterfs",
    "gpfs",
    "juicefs",
    "lustre",
    "nfs",
    "nfs4",
    "ocfs2",
    "panfs",
    "pvfs2",
    "rclone",
    "s3fs",
    "smb3",
    "sshfs",
    "wekafs",
];

/// Fails if a run's directory, which need not exist yet, is on a network file system.
pub fn expect_local_disk(dir: &Path) -> Result<()> {
    let absolute = std::path::absolute(dir)?;
    let Some(existing) = absolute.ancestors().find_map(|folder| folder.canonicalize().ok()) else {
        return Ok(());
    };
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    if let Some(kind) = network_type(&String::from_utf8_lossy(&mounts), &existing) {
        bail!(
            "{} is on a network file system ({kind}), where SQLite's write-ahead log is unsafe; \
             choose a --run on a local disk, and keep only backups here",
            dir.display()
        );
    }
    Ok(())
}

/// The type of the file system that holds a canonical path, unless it is local.
fn network_type<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    let holding = mounts.lines().filter_map(parse_mount).filter(|(point, _)| path.starts_with(point));
    // Of several mounts at one point the last hides the others, and it is the last that this picks.
    let (_, kind) = holding.max_by_key(|(point, _)| point.len())?;
    let kind = kind.trim_start_matches("fuse.");
    NETWORK_TYPES.contains(&kind).then_some(kind)
}

/// A line's mount point and type.
fn parse_mount(line: &str) -> Option<(String, &str)> {
    let mut fields = line.split(' ').skip(1);
    let point = fields.next()?.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", "\\");
    Some((point, fields.next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOUNTS: &str = r"/dev/vda / ext4 rw 0 0
systemd-1 /home autofs rw 0 0
files:/home /home nfs4 rw,vers=4.2 0 0
/dev/vdb /home/me/ssd xfs rw 0 0
10.0.0.1@o2ib:/scratch /scratch lustre rw,flock 0 0
fs1 /projects gpfs rw 0 0
10.0.0.2:6789:/ /mnt/ceph ceph rw 0 0
//nas/share /mnt/my\040share cifs rw 0 0
me@host: /mnt/remote fuse.sshfs rw 0 0
a:b /mnt/pool fuse.mergerfs rw 0 0";

    #[test]
    fn the_innermost_mount_says_whether_a_path_is_on_the_network() {
        for (path, expected) in [
            ("/home/me/runs", Some("nfs4")),
            ("/home/me/ssd/runs", None),
            ("/scratch", Some("lustre")),
            ("/scratch-local/runs", None),
            ("/projects/runs", Some("gpfs")),
            ("/mnt/ceph/runs", Some("ceph")),
            ("/mnt/my share/runs", Some("cifs")),
            ("/mnt/remote/runs", Some("sshfs")),
            ("/mnt/pool/runs", None),
        ] {
            assert_eq!(network_type(MOUNTS, Path::new(path)), expected, "{path}");
        }
    }
}
