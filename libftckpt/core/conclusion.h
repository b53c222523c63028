/* The end of a session. */
#ifndef LIBFTCKPT_CORE_CONCLUSION_H
#define LIBFTCKPT_CORE_CONCLUSION_H

/* Collective over the team. `status` becomes the largest of any rank, or an error of one. */
int conclusion_agree(int *status);

/* Removes the stores of a job that has finished without ftrun. */
void conclusion_erase(int status);

#endif
