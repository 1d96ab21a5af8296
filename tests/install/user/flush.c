/* A user's job with the in-job API, which has to build and run without the recorder. */
#include <kerntape/kerntape.h>
#include <stdio.h>

int main(void)
{
    printf("%d\n", kerntape_flush());
    return 0;
}
