/* Starts as many processes as its argument says. Each waits on a futex; one in ten calls exec. */
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int word = 2;

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
        int status = 1;

        if (fork() == 0) {
            syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, &(struct timespec){.tv_nsec = 1000});
            if (left % 10 == 0)
                execl(argv[0], argv[0], NULL);
            _exit(0);
        }
        if (wait(&status) < 0 || status != 0)
            return 1;
    }
    return 0;
}
