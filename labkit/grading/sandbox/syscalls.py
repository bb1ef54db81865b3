"""The system calls that confined code may make. Linux only.

Landlock guards the contents of files. This filter covers what it does not: sockets, other processes and files'
metadata. It lists what is allowed, so a call that a later kernel adds is refused too.
"""

import errno
import fcntl
import functools
import os
import socket
import tempfile
import termios

import pyseccomp as seccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NE, Arg

FREE = """
    accept accept4 access alarm arch_prctl bind brk capget chdir clock_getres clock_gettime clock_nanosleep close
    close_range copy_file_range creat dup dup2 dup3 epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2
    epoll_wait eventfd eventfd2 execve exit exit_group faccessat faccessat2 fadvise64 fchdir flock fork fstat fstatfs
    ftruncate futex get_mempolicy get_robust_list getcpu getcwd getdents getdents64 getegid geteuid getgid getgroups
    getitimer getpeername getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit getrusage
    getsid getsockname getsockopt gettid gettimeofday getuid link linkat listen lseek lstat madvise mbind membarrier
    mincore mkdir mkdirat mmap mprotect mremap msync munmap nanosleep newfstatat pause pipe pipe2 poll ppoll pread64
    preadv preadv2 pselect6 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv recvfrom recvmsg rename
    renameat renameat2 restart_syscall rmdir rseq rt_sigaction rt_sigpending rt_sigprocmask rt_sigreturn rt_sigsuspend
    rt_sigtimedwait sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getparam sched_getscheduler
    sched_yield select sendfile sendto set_robust_list set_tid_address setitimer setrlimit setsockopt shutdown
    sigaltstack stat statfs statx sysinfo time timerfd_create timerfd_gettime timerfd_settime times umask uname unlink
    unlinkat vfork wait4 waitid write writev
    fcntl kill open openat tgkill
"""  # the calls on the last line are narrowed by `narrowing`

# These report success and do nothing, so that ordinary code such as shutil.copy2 still works. Without setsid and
# setpgid every descendant stays in one process group, which a single signal ends.
# Syncing is skipped because nothing in a submission's folder needs to outlast a crash.
IGNORED = """
    chmod fchmod fchmodat chown fchown fchownat lchown utime utimes utimensat futimesat
    sched_setaffinity sched_setparam sched_setscheduler setpriority setsid setpgid fsync fdatasync
"""
DENIED = "connect mknod mknodat symlink symlinkat truncate"
UNSUPPORTED = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr fallocate"

IOCTLS = (termios.TCGETS, termios.TIOCGWINSZ, termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX)
PR_SET_NAME = 15
PR_GET_NAME = 16
PR_SET_VMA = 0x53564D41
F_SETOWN_EX = 15
CLONE_PARENT = 0x8000
CLONE_NAMESPACES = 0x7E020000
INT = 0xFFFFFFFF  # the kernel ignores the upper half of an int argument, so a rule that denies must too


@functools.cache
def allowed() -> bytes:
    """The filter that every confined process shares, compiled once."""
    rules = seccomp.SyscallFilter(ERRNO(errno.ENOSYS))
    for action, names in (
        (ALLOW, FREE),
        (ERRNO(0), IGNORED),
        (ERRNO(errno.EACCES), DENIED),
        (ERRNO(errno.ENOTSUP), UNSUPPORTED),
    ):
        for name in names.split():
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) != -1:  # an older libseccomp lacks the newest
                rules.add_rule(action, name)
    # The kernel listens on Unix sockets. With no connect and no datagrams, a socket cannot reach anything.
    for name in ("socket", "socketpair"):
        rules.add_rule(ALLOW, name, Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
    for family in (socket.AF_INET, socket.AF_INET6):
        rules.add_rule(ERRNO(errno.EACCES), "socket", Arg(0, EQ, family))
    rules.add_rule(ERRNO(errno.ENOTSUP), "socket", Arg(0, EQ, socket.AF_NETLINK))  # zmq aborts on any other error
    rules.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, CLONE_PARENT | CLONE_NAMESPACES, 0))
    rules.add_rule(ALLOW, "prlimit64", Arg(0, EQ, 0))
    for request in IOCTLS:
        rules.add_rule(ALLOW, "ioctl", Arg(1, EQ, request))
    for option in (PR_SET_NAME, PR_GET_NAME, PR_SET_VMA):
        rules.add_rule(ALLOW, "prctl", Arg(0, EQ, option))
    return _compile(rules)


def narrowing(pid: int) -> bytes:
    """A second filter, for the calls that are allowed except with certain arguments."""
    rules = seccomp.SyscallFilter(ALLOW)
    refuse = ERRNO(errno.EPERM)
    for name in ("kill", "tgkill"):
        rules.add_rule(refuse, name, Arg(0, NE, pid))
    # A file's owner is sent SIGIO, which would be a way round the rule above.
    for command in (fcntl.F_SETOWN, F_SETOWN_EX, fcntl.F_SETLEASE):
        rules.add_rule(refuse, "fcntl", Arg(1, MASKED_EQ, INT, command))
    # Before Linux 6.2, Landlock lets a file that is not opened for writing be truncated.
    for name, flags in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            rules.add_rule(refuse, name, Arg(flags, MASKED_EQ, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC | mode))
    return _compile(rules)


def _compile(rules: seccomp.SyscallFilter) -> bytes:
    with tempfile.TemporaryFile() as program:
        rules.export_bpf(program)
        program.seek(0)
        return program.read()
