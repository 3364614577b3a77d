#include "binding.h"

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT, .m_name = "weir._weir", .m_size = -1,
	.m_methods = (PyMethodDef[]){
		{"close_all", close_all, METH_NOARGS,
                 "close_all()\n--\n\nDrains and closes every node, because the process ends."},
		{0}}};

PyMODINIT_FUNC PyInit__weir(void) {
	PyTypeObject *types[] = {&node_type,     &stream_type,  &sender_type,
	                         &receiver_type, &message_type, &event_type};
	PyObject *module = PyModule_Create(&definition);
	bool made = module != NULL && errors_add(module) == 0 && lifetime_init() == 0;
	for (size_t i = 0; made && i < sizeof(types) / sizeof(*types); i++)
		made = PyModule_AddType(module, types[i]) == 0;
	if (!made)
		Py_CLEAR(module);
	return module;
}
