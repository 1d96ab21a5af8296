/* How `kerntape ctl` talks to a running job: it leaves a one-line file beside the tape, and the
 * job removes it once it has obeyed. That needs no port, and works across a shared file system. */
#ifndef KT_TAPE_REQUEST_H
#define KT_TAPE_REQUEST_H

#define KT_REQUEST_ENDING ".ctl" /* after the tape's whole name */

#define KT_REQUEST_PAUSE "pause"
#define KT_REQUEST_RESUME "resume"
#define KT_REQUEST_FLUSH "flush"
#define KT_REQUEST_ALL "all" /* followed by a space and the milliseconds */

#endif
