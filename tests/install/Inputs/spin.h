#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// Loops, making no calls, until `release_spinner`.
void spin_until_released(void);
void release_spinner(void);
long spin_count(void);

#ifdef __cplusplus
}
#endif
