// macro TF_DCHECK_OK: DCHECK_OK
#define TF_DCHECK_OK(status) DCHECK((status).ok())
