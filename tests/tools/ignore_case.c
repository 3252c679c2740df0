// Preloaded into a program, this makes the folders under $SANDBOX ignore case and preserve it, as
// they do on macOS.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((long (*)())dlsym(RTLD_NEXT, name))

// Writes `path` to `out` as the disk spells it.
static const char *spell(int at, const char *path, char *out) {
    const char *sandbox = getenv("SANDBOX");
    if (!path || !sandbox || strlen(path) >= PATH_MAX) return path;
    if (*path == '/' && strncmp(path, sandbox, strlen(sandbox))) return path;
    strcpy(out, path);
    for (char *part = out + strspn(out, "/"); *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        char first = *part;
        *part = 0;
        DIR *folder = fdopendir(openat(at, *out ? out : ".", O_RDONLY | O_DIRECTORY));
        *part = first;
        if (!folder) break;
        for (struct dirent *entry; (entry = readdir(folder));)
            if (strlen(entry->d_name) == length && !strncasecmp(entry->d_name, part, length))
                memcpy(part, entry->d_name, length);
        closedir(folder);
        part += length;
    }
    return out;
}

#define PATH_FIRST(name)                                                       \
    long name##_(const char *path, long a, long b) __asm__(#name);             \
    long name##_(const char *path, long a, long b) {                           \
        char out[PATH_MAX];                                                    \
        return REAL(#name)(spell(AT_FDCWD, path, out), a, b);                  \
    }
#define PATH_SECOND(name)                                                      \
    long name##_(int at, const char *path, long a, long b, long c) __asm__(#name); \
    long name##_(int at, const char *path, long a, long b, long c) {           \
        char out[PATH_MAX];                                                    \
        return REAL(#name)(at, spell(at, path, out), a, b, c);                 \
    }

PATH_FIRST(open) PATH_FIRST(open64) PATH_FIRST(opendir) PATH_FIRST(access)
PATH_FIRST(stat) PATH_FIRST(stat64) PATH_FIRST(lstat) PATH_FIRST(lstat64)
PATH_FIRST(unlink) PATH_FIRST(mkdir) PATH_FIRST(rmdir) PATH_SECOND(statx) PATH_SECOND(fstatat)

int rename(const char *from, const char *to) {
    char old[PATH_MAX], new[PATH_MAX];
    const char *source = spell(AT_FDCWD, from, old), *target = spell(AT_FDCWD, to, new);
    // Renaming a file to itself changes its case.
    const char *name = strrchr(to, '/') ? strrchr(to, '/') : to;
    if (target == new && !strcmp(source, target)) strcpy(new + (name - to), name);
    return REAL("rename")(source, target);
}
