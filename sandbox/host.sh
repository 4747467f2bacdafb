# shellcheck shell=bash
# What the node takes on the host: a process, a link, two routes and a cgroup. Needs common.sh.

lock() {
  mkdir -p "$SANDBOX_DIR"
  exec 9>>"$LOCK"
  flock --nonblock 9 || { say "waiting for another sandbox/up or sandbox/down" && flock 9; }
}

ip() { PATH=$NODE_PATH command ip "$@"; }

# The link's alias is "PID FOLDER". It vanishes with the node, so unlike a file it cannot outlive a reboot.
link_alias() { cat "/sys/class/net/$LINK/ifalias" 2>/dev/null || true; }
alive() { grep -qsF "$2/run/sandbox/node/init" "/proc/$1/cmdline"; }

# Prints the PID of the node's first process, or fails if no node runs from this folder.
node_pid() {
  local pid folder
  read -r pid folder <<<"$(link_alias)"
  [[ $folder == "$SANDBOX_DIR" ]] && alive "$pid" "$folder" && echo "$pid"
}

# Prints the folder of a sandbox that runs from somewhere else, or fails if there is none.
other_sandbox() {
  local pid folder
  read -r pid folder <<<"$(link_alias)"
  [[ -n $folder && $folder != "$SANDBOX_DIR" ]] && alive "$pid" "$folder" && echo "$folder"
}

connect_node() {
  local pid=$1
  ip link add "$LINK" type veth peer name eth0 netns "$pid"
  ip link set "$LINK" alias "$pid $SANDBOX_DIR"
  ip address add "$HOST_IP/30" dev "$LINK"
  ip link set "$LINK" up
  # Pods and Services are out of reach, as they are from a laptop, and fail fast.
  ip route replace unreachable "$POD_CIDR"
  ip route replace unreachable "$SERVICE_CIDR"
}

cgroup_mounts() { findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET; }

make_cgroups() {
  local root name
  for root in $(cgroup_mounts); do
    mkdir -p "$root/$CGROUP"
    if [[ -f $root/cgroup.controllers ]]; then
      for name in $(<"$root/cgroup.controllers"); do
        case $name in cpu | cpuset | hugetlb | memory | pids) echo "+$name" >"$root/cgroup.subtree_control" ;; esac
      done
    elif [[ -f $root/cpuset.cpus ]]; then
      for name in cpuset.cpus cpuset.mems; do cat "$root/$name" >"$root/$CGROUP/$name"; done
    fi
  done
}

remove_cgroups() {
  local root
  for root in $(cgroup_mounts); do
    [[ ! -d $root/$CGROUP ]] || find "$root/$CGROUP" -depth -type d -delete || return
  done
}

# Ends the node and gives back what it took. Its files stay.
stop_node() {
  local pid
  if pid=$(node_pid); then
    kill -KILL "$pid"
    # The first process of a PID namespace turns zombie only after all the others are gone.
    within 60 ended "$pid" || die "process $pid does not end"
  fi
  ip link delete "$LINK" 2>/dev/null || true
  ip route delete unreachable "$POD_CIDR" 2>/dev/null || true
  ip route delete unreachable "$SERVICE_CIDR" 2>/dev/null || true
  within 30 remove_cgroups || remove_cgroups
}

ended() { ! grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"; }
